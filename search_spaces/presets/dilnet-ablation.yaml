# DilNet paper: TDIA against other attention, and the three losses, on 2x4 and 4x4 links.
name: dilnet-ablation
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 3500, val: 250, test: 100}
train:
  tx: {grid: [2, 4]}
  channel_seed: {grid: [0, 1, 2]}
test:
  - snr_db: {grid: {min: -10, max: 10, step: 2}}
  - {channel: per_frame, snr_db: 10}
methods:                          # as in the paper, attention is compared under cross-entropy
  tdia-pse: {loss: pse}
  tdia-deep-supervision: {loss: deep_supervision}
  tdia: {loss: cross_entropy}
  cbam: {loss: cross_entropy, attention: cbam}
  cpam: {loss: cross_entropy, attention: cpam}
  no-attention: {loss: cross_entropy, attention: none}
parameters:
  model: dilnet
  width: 0.5
  epochs: 2
  lr: {values: [3e-3, 1e-2, 3e-2]}
search: {trials: 3, pruner: none, condition: {tx: 4}}
seeds: 3
baseline: tdia
sizes:
  paper:                          # a fifth of 20,000 frames at each of the 11 SNRs
    frames: {train: 44000, val: 11000, test: 2000}
    parameters: {width: 1, epochs: 30, lr: {min: 3e-4, max: 3e-2, log: true}}
    search: {trials: 12, pruner: median}
    seeds: 5
