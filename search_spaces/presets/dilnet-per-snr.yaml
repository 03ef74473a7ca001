# DilNet paper: every method, trained and tested at one SNR at a time, on 2x4 and 4x4 links.
name: dilnet-per-snr
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
frames: {train: 2500, val: 100, test: 250}
train:
  tx: {grid: [2, 4]}
  snr_db: {grid: [-6, -2, 2]}
test:
  channel: {grid: [fixed, per_frame]}
methods:                          # as tuned by dilnet-mixed-snr; the slow ones get one SNR
  dilnet: {model: dilnet}
  resnet10: {model: resnet10}
  cnn: {model: cnn}
  hoc-svm: {model: hoc_svm, averaged: 8, svm_c: 0.1, when: {snr_db: -2}}
  mobilenet-v2: {model: mobilenet_v2, when: {snr_db: -2}}
  cooperative-average: {model: cooperative_cnn, width: 0.25, lr: 3e-3, when: {snr_db: -2}}
parameters:
  width: 0.5
  epochs: 2
  lr: 3e-2
seeds: 3
baseline: dilnet
sizes:
  paper:
    frames: {train: 20000, val: 5000, test: 2000}
    train: {snr_db: {grid: {min: -10, max: 10, step: 2}}, channel_seed: {grid: [0, 1, 2]}}
    parameters: {width: 1, epochs: 30, lr: {min: 3e-4, max: 3e-2, log: true}}
    methods:
      hoc-svm: {svm_c: {min: 0.01, max: 100, log: true}, when: {}}
      mobilenet-v2: {when: {}}
      cooperative-average: {width: 1, lr: {min: 3e-4, max: 3e-2, log: true}, when: {}}
      cooperative-vote: {model: cooperative_cnn, decision: vote}
    search: {trials: 12, pruner: median, condition: {tx: 4, snr_db: -2}}
    seeds: 5
