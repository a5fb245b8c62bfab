# Does augmenting a trial invent effects, or lose them?
generators: [bootstrap, sequential-trees]
datasets:
  - {use: sim-survival, params: {effect: 0}}
  - {use: sim-binary, params: {effect: 0}}
  - {use: sim-continuous, params: {effect: 0}}
  - sim-survival
  - sim-binary
  - sim-continuous
  - {use: sim-survival, params: {drift: 1}}
  - {use: sim-binary, params: {drift: 1}}
  - {use: sim-continuous, params: {drift: 1}}
r: [0.5]
seeds: 1000
