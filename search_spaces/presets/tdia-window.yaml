# Does DilNet's TDIA window matter? Each window meets the default of 5, and no attention at all.
name: tdia-window
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 2000, val: 1000, test: 1000}
train:
  tx: {grid: [2, 4]}
test:
  snr_db: {grid: {min: -10, max: 10, step: 2}}
methods:
  tdia: {tdia_window: {grid: [3, 5, 9, 15]}}
  no-attention: {attention: none}
parameters:
  model: dilnet
  width: 0.5
  fresh_frames: true              # so that the network levels off, and does not overfit
  epochs: 32
  lr: {values: [5e-3, 1e-2, 2e-2]}
search: {trials: 3, pruner: none, condition: {tx: 4}}
seeds: {min: 5, max: 20}
baseline: no-attention
sizes:
  paper:                          # a fifth of 20,000 frames at each of the 11 SNRs
    frames: {train: 44000, val: 11000, test: 2000}
    parameters: {width: 1, fresh_frames: false, epochs: 30, lr: {min: 1e-3, max: 3e-2, log: true}}
    search: {trials: 6, pruner: median}
