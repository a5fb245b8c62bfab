"""statsmodels' chained equations with predictive mean matching, and a step for unordered levels."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from statsmodels.imputation.mice import MICEData

DONORS = 10


class Chain(MICEData):  # type: ignore[misc]
    def __init__(self, numbers: pd.DataFrame, nominal: set[str], rng: np.random.Generator) -> None:
        # Without the noise, patients with equal predictions would share the same few donors.
        super().__init__(numbers.assign(noise=rng.normal(size=len(numbers))), rng=rng)
        self._nominal, donors = nominal, min(DONORS, numbers.count().min())
        # Under C(), the formula's levels would be looked up row by row in Python.
        terms = {n: f"{n}.astype('category')" if n in nominal else str(n) for n in self.data}
        for own in numbers:
            others = " + ".join(term for name, term in terms.items() if name != own)
            self.set_imputer(own, others, k_pmm=donors)

    def update(self, vname: str) -> None:
        """Unordered levels have no mean to match on, so a multinomial regression draws them."""
        if vname not in self._nominal:
            super().update(vname)
            return
        observed, known, unknown, *_ = self.get_split_data(vname)
        levels, codes = np.unique(observed.ravel(), return_inverse=True)
        if len(levels) > 1:
            doubt = self.rng.exponential(size=len(codes))  # The Bayesian bootstrap.
            chances = LogisticRegression(C=10).fit(known, codes, doubt).predict_proba(unknown)
            drawn = (np.log(chances) + self.rng.gumbel(size=chances.shape)).argmax(axis=1)
            self.data.loc[self.ix_miss[vname], vname] = levels[drawn]
