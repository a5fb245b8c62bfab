# The standard suite, version 1. The results beside this file are those of running it.
generators:
  - bootstrap
  - sequential-trees
  - bayesian-network
  - gaussian-copula
  - arf
  - smote
  - ctgan
  - tvae
  - flow
datasets: [colon, gbsg, pbc, periodontal, indomethacin]
tasks:
  - {use: accrual, r: [0.2, 0.4]}
  - {use: quality, r: [0.2]}
  - {use: prediction, r: [0.2], params: {learners: [boosting], augment: false}}
seeds: 10
