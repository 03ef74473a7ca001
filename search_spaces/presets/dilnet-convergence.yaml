# DilNet paper: learning curves over many epochs, to see which methods overfit.
name: dilnet-convergence
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 300, val: 100, test: 100}
train:
  tx: {grid: [2, 4]}
test:
  channel: {grid: [fixed, per_frame]}
methods:
  tdia-pse: {model: dilnet}
  tdia: {model: dilnet, loss: cross_entropy}
  cpam: {model: dilnet, loss: cross_entropy, attention: cpam}
  resnet10: {model: resnet10}
  cnn: {model: cnn}
parameters:
  width: 0.5
  epochs: 14
  lr: 1e-2
  schedule: constant              # a falling rate would hide where each method levels off
seeds: 3
baseline: tdia
sizes:
  paper:
    frames: {train: 44000, val: 11000, test: 2000}
    parameters: {width: 1, epochs: 100, lr: 1e-3}
    seeds: 5
