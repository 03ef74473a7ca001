# Do the weights of DilNet's hidden losses matter? They are moved together and one by one, on a 4x4 link.
name: penalty-weights
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  tx: 4
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 2000, val: 1000, test: 1000}
test:
  snr_db: {grid: {min: -10, max: 10, step: 2}}
methods:
  pse: {loss: pse, penalty_weights: {values: [0.03, 0.3, 3]}}
  deep-supervision: {loss: deep_supervision}
  cross-entropy: {loss: cross_entropy}
parameters:
  model: dilnet
  width: 0.5
  fresh_frames: true              # so that the network levels off, and does not overfit
  epochs: 16
  lr: {values: [5e-3, 1e-2, 2e-2]}
search: {trials: 9, pruner: none}
ablate: [penalty_weights]
seeds: {min: 5, max: 20}
baseline: cross-entropy
sizes:
  paper:                          # a fifth of 20,000 frames at each of the 11 SNRs
    frames: {train: 44000, val: 11000, test: 2000}
    train: {tx: {grid: [2, 4]}}
    parameters: {width: 1, fresh_frames: false, epochs: 30, lr: {min: 1e-3, max: 3e-2, log: true}}
    search: {trials: 16, pruner: median}
