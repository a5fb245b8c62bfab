title: Simulated randomised trial with a survival outcome
credit: Our own design
source: simulated/trial
params: {outcome: survival, effect: -0.35}
order: recruited
arm: treated
analysis: {model: cox, time: time, event: event, covariates: [score, severe]}
