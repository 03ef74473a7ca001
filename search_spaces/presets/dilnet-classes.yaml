# DilNet paper: whether every class passes 99 %, with 128 and 512 symbols, and on new channels.
name: dilnet-classes
signal:
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: {grid: [128, 512]}
  samples_per_symbol: 8
  rx: 4
  channel: fixed
  channel_seed: {grid: [0, 1, 2]}
frames: {train: 3000, val: 100, test: 250}
train:                            # one step above the SNRs that the paper names
  - {tx: 2, snr_db: -4}
  - {tx: 4, snr_db: 0}
test:
  - snr_db: {grid: [-6, -4, -2, 0]}
  - {channel: per_frame}
methods:
  dilnet: {model: dilnet}
  bayes: {model: bayes, when: {tx: 2}}     # given the channel; 4x4 has too many symbol vectors
parameters:
  width: 0.5
  epochs: 2
  lr: 3e-2                        # as tuned by dilnet-mixed-snr
seeds: 5
sizes:
  paper:
    frames: {train: 20000, val: 5000, test: 2000}
    parameters: {width: 1, epochs: 30, lr: {min: 3e-4, max: 3e-2, log: true}}
    search: {trials: 12, pruner: median, condition: {tx: 4, snr_db: 0, symbols: 128, channel_seed: 0}}
