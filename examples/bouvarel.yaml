# Bouvarel et al. 2025: hybrid matching as published, on all the paper's simulated scenarios.
# `calibrated: true` adds the variants that keep their error rate, and takes 50 times as long.
# On two cores, add --updates 300.
generators:
  - sequential-trees
  - {use: ctgan, only: {datasets: [sim-h0a], seeds: 200}}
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
  - {name: quarter-weight, use: matching, params: {calibrated: false, pool: 50000, weight: 0.25}}
seeds: 1000
