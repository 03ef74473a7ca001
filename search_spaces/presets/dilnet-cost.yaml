# DilNet paper: parameters, arithmetic and time at full width. The networks see too few frames to learn.
name: dilnet-cost
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 64, val: 64, test: 1}
train:
  tx: {grid: [2, 4]}
methods:
  dilnet: {model: dilnet}
  tdia: {model: dilnet, loss: cross_entropy}
  cbam: {model: dilnet, loss: cross_entropy, attention: cbam}
  cpam: {model: dilnet, loss: cross_entropy, attention: cpam}
  resnet10: {model: resnet10}
  cnn: {model: cnn}
  mobilenet-v2: {model: mobilenet_v2}
  cooperative: {model: cooperative_cnn}
parameters:
  width: 1
  epochs: 2
seeds: 3
resources: {concurrent: 1}        # so that runs do not slow each other
sizes:
  paper:
    frames: {train: 20000, val: 5000, test: 2000}
