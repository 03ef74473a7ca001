# The weight of each of DilNet's hidden losses, on 2x4 and 4x4 links, against plain cross-entropy.
name: penalty-weights
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 2000, val: 500, test: 250}
train:
  tx: {grid: [2, 4]}
test:
  channel: {grid: [fixed, per_frame]}
  snr_db: {grid: {min: -10, max: 10, step: 2}}
parameters:
  model: dilnet
  epochs: 10
  lr: {min: 1e-3, max: 3e-2, log: true}
  loss: {grid: [pse, deep_supervision, cross_entropy]}
  penalty_weights:
    - {min: 0.01, max: 3, log: true}
    - {min: 0.01, max: 3, log: true}
    - {min: 0.01, max: 3, log: true}
search: {trials: 16, pruner: median, condition: {tx: 4}}
seeds: 5
baseline: {loss: cross_entropy}
sizes:
  paper:                          # a fifth of 20,000 frames at each of the 11 SNRs
    frames: {train: 44000, val: 11000, test: 2000}
    parameters: {epochs: 30}
