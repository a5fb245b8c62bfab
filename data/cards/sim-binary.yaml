title: Simulated randomised trial with a binary outcome
credit: Our own design
source: simulated/trial
params: {outcome: binary, effect: -0.6}
order: recruited
arm: treated
analysis: {model: logistic, outcome: event, covariates: [score, severe]}
