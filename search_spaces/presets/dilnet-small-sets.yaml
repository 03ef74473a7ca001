# DilNet paper: small training sets of mixed SNR, on 2x4 and 4x4 links.
name: dilnet-small-sets
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: {grid: [250, 750]}, val: 100, test: 100}   # 1 and 3 % where dilnet-mixed-snr has 20
train:
  tx: {grid: [2, 4]}
test:
  - snr_db: {grid: {min: -10, max: 10, step: 2}}
  - {channel: per_frame, snr_db: 10}
methods:
  dilnet: {model: dilnet}
  resnet10: {model: resnet10}
  cnn: {model: cnn}
  hoc-svm: {model: hoc_svm, averaged: 8, svm_c: 0.1}
parameters:
  width: 0.5
  epochs: 6
  lr: 3e-2                        # as tuned by dilnet-mixed-snr
seeds: 3
baseline: dilnet
sizes:
  paper:                          # 1, 3, 5 and 10 % of 20,000 frames at each of the 11 SNRs
    frames: {train: {grid: [2200, 6600, 11000, 22000]}, val: 1650, test: 2000}
    train: {channel_seed: {grid: [0, 1, 2]}}
    parameters: {width: 1, epochs: 30, lr: {min: 3e-4, max: 3e-2, log: true}}
    methods:
      hoc-svm: {svm_c: {min: 0.01, max: 100, log: true}}
      mobilenet-v2: {model: mobilenet_v2}
      cooperative-average: {model: cooperative_cnn}
      cooperative-vote: {model: cooperative_cnn, decision: vote}
    search: {trials: 12, pruner: median, condition: {tx: 4}}
    seeds: 5
