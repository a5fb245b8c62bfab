# Can synthetic patients stand in for the last ones that four cancer trials recruited?
generators:
  - bootstrap
  - sequential-trees
  - bayesian-network
  # A short run, to fit the demo into two minutes. The default is 300 epochs.
  - {name: ctgan-short-run, use: ctgan, params: {epochs: 100}}
datasets: [colon, gbsg, veteran, bladder]
tasks: [accrual]
r: [0.1, 0.2, 0.3, 0.4, 0.5]
seeds: 3
