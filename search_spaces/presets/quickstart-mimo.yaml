# Does a small DilNet carry over to new channels? It is trained on one 2x4 channel, and tested on that and on others.
#
# A plain value is used as it is. {grid: [...]} runs every value and compares them.
# {values: [...]} and {min: ..., max: ...} are drawn: per frame in a condition, and per trial under
# parameters. `amcstudy models` lists the parameters, and `amcstudy plan FILE` checks this file.
name: quickstart-mimo
signal:                           # the base condition
  modulations: [bpsk, qpsk, 8psk, 16qam]
  symbols: 128                    # over all transmit antennas
  samples_per_symbol: 8
  tx: 2
  rx: 4
  channel: fixed                  # one matrix for all frames, drawn from channel_seed
  snr_db: {min: -10, max: 10, step: 2}
frames: {train: 1000, val: 200, test: 200}   # per class; test: per cell
test:                             # a key left out keeps its training value
  channel: {grid: [fixed, per_frame]}
  snr_db: {grid: {min: -10, max: 10, step: 4}}
parameters:
  model: dilnet
  width: 0.5
  epochs: 5
  lr: 1e-2
  tdia_window: {values: [3, 5, 7, 9]}
  penalty_weights: {min: 0.01, max: 1, log: true}   # one draw for all layers; or a list of three
search: {trials: 5}               # per arm
seeds: 3                          # final runs per arm; the intervals are over these
