# DilNet paper: every method, trained on all SNRs at once, on 2x4 and 4x4 links.
name: dilnet-mixed-snr
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 5000, val: 250, test: 100}
train:
  tx: {grid: [2, 4]}
  channel_seed: {grid: [0, 1, 2]}
test:
  - snr_db: {grid: {min: -10, max: 10, step: 2}}
  - {channel: per_frame, snr_db: 10}
methods:                          # the last four are slow or far behind, and get one channel
  dilnet: {model: dilnet}
  resnet10: {model: resnet10}
  cnn: {model: cnn}
  mobilenet-v2: {model: mobilenet_v2, when: {channel_seed: 0}}
  cooperative-average: {model: cooperative_cnn, decision: average, width: 0.25, when: {channel_seed: 0}}
  cooperative-vote: {model: cooperative_cnn, decision: vote, width: 0.25, when: {channel_seed: 0}}
  hoc-svm: {model: hoc_svm, averaged: 8, svm_c: {values: [0.1, 1, 10]}, when: {channel_seed: 0}}
parameters:
  width: 0.5
  epochs: 2
  lr: {values: [3e-3, 1e-2, 3e-2]}
search: {trials: 3, pruner: none, condition: {tx: 4}}
seeds: 3
baseline: dilnet
sizes:
  paper:                          # a fifth of 20,000 frames at each of the 11 SNRs
    frames: {train: 44000, val: 11000, test: 2000}
    parameters: {width: 1, epochs: 30, lr: {min: 3e-4, max: 3e-2, log: true}}
    methods:
      mobilenet-v2: {when: {}}
      cooperative-average: {width: 1, when: {}}
      cooperative-vote: {width: 1, when: {}}
      hoc-svm: {when: {}}
    search: {trials: 12, pruner: median}
    seeds: 5
