# Hybrid matching on the built-in real cohorts.
generators: [bootstrap, sequential-trees]
datasets: [nhefs, rotterdam-hormones, flchain-high, lalonde]
tasks: [matching]
seeds: 3
