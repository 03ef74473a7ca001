# DilNet's TDIA window on 2x4 and 4x4 links, against no attention at all.
name: tdia-window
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
methods:
  tdia: {tdia_window: {grid: [3, 5, 9, 15]}}
  no-attention: {attention: none}
parameters:
  model: dilnet
  epochs: 10
  lr: {min: 1e-3, max: 3e-2, log: true}
search: {trials: 6, pruner: median, condition: {tx: 4}}
seeds: 5
baseline: no-attention
sizes:
  paper:                          # a fifth of 20,000 frames at each of the 11 SNRs
    frames: {train: 44000, val: 11000, test: 2000}
    parameters: {epochs: 30}
