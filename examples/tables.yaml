# Fidelity, privacy and predictive use of every generator that is not neural.
# The last three tables are downloaded on first use. For a local copy: {use: adult, path: FILE}.
generators: [bootstrap, sequential-trees, bayesian-network, gaussian-copula, arf, smote]
datasets:
  - rotterdam
  - lung
  - melanoma
  - wilms
  - mgus
  - flchain
  - nafld
  - crashes
  - pharmacy
  - pbc-stage
  - adult
  - cardio
  - brfss-diabetes
tasks: [quality, prediction]
seeds: 3
