# The scenarios of Bouvarel et al. 2025, with the paper's variants.
# The calibrated variants take 50 times as long.
generators: [sequential-trees]
datasets:
  - sim-h0a
  - sim-h0b
  - sim-h1a
  - sim-h1b
  - {use: sim-h1a, params: {effect: 0.5}}
  - {use: sim-h1b, params: {effect: 0.5}}
  - {use: sim-h0a, params: {treated: 0.2}}
  - {use: sim-h0b, params: {treated: 0.2}}
  - {use: sim-h1a, params: {treated: 0.2}}
  - {use: sim-h1b, params: {treated: 0.2}}
  - {use: sim-h1a, params: {treated: 0.2, effect: 0.5}}
  - {use: sim-h1b, params: {treated: 0.2, effect: 0.5}}
tasks:
  - {use: matching, params: {calibrated: false, pool: 50000}}
seeds: 1000
