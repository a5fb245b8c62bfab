# El Kababji et al. 2025: can synthetic patients replace the last 10% to 50% of a trial?
# The paper's five methods, with their defaults, on every built-in trial.
# With --updates 300, all networks have one budget.
generators: [sequential-trees, bootstrap, bayesian-network, ctgan, tvae]
datasets:
  - colon
  - gbsg
  - veteran
  - bladder
  - actg175
  - pbc
  - udca
  - cgd
  - periodontal
  - laryngoscope
  - indomethacin
  - licorice
  - streptomycin
  - respiratory
  - epilepsy
tasks: [accrual]
r: [0.1, 0.2, 0.3, 0.4, 0.5]
seeds: 10
