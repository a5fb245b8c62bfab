title: Survival with monoclonal gammopathy
credit: Kyle et al. 2002; R package survival
notes: Progression and its time come after baseline, and are left out.
source: rdatasets/survival/mgus2
drop: [ptime, pstat]
id: id
target: {time: futime, event: death}
sensitive: [sex]
