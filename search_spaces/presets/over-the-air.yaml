# A classifier for real recordings, trained on simulated signals that are not synchronised.
#
# Use it with: amcstudy classify results/over-the-air FILE --symbol-rate HZ --carrier HZ
name: over-the-air
signal:
  modulations: [bpsk, 4ask, qpsk, oqpsk, 8psk, 16qam, 32qam, 64qam]
  symbols: 256                    # a burst must be this long
  samples_per_symbol: 2
  pulse: rrc
  rolloff: {min: 0.2, max: 1}
  snr_db: {min: 0, max: 30}
  phase_deg: {min: -180, max: 180}
  cfo: {min: -0.1, max: 0.1}      # how well the carrier must be known, in symbol rates
  timing: {min: -0.5, max: 0.5}
  phase_noise_deg: {min: 0, max: 2}
  iq_gain_db: {min: -0.3, max: 0.3}
  iq_phase_deg: {min: -2, max: 2}
  delay_spread: {values: [0, 0.05, 0.1, 0.2]}
frames: {train: 6000, val: 500, test: 250}
test:
  - snr_db: {grid: [0, 5, 10, 15, 20]}
  - {name: off carrier, snr_db: 15, cfo: {grid: [0, 0.1, 0.2, 0.3]}}
parameters:
  model: cyclonet
  epochs: 12
  lr: {min: 1e-3, max: 3e-2, log: true}
  width: {values: [0.5, 1, 2]}
search: {trials: 6, pruner: median}
seeds: 3
