title: Simulated randomised trial with a continuous outcome
credit: Our own design
source: simulated/trial
params: {outcome: continuous, effect: 0.3}
order: recruited
arm: treated
analysis: {model: linear, outcome: response, covariates: [score, severe]}
