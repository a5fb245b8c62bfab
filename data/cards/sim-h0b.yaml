title: "Simulated cohort: no effect, confounding"
credit: The design of Bouvarel et al. 2025, with our own coefficients
source: simulated/cohort
params: {effect: 0, confounded: true}
arm: treated
confounders: [x1, x2, x3, x4, x5, x6]
analysis: {model: logistic, outcome: event}
