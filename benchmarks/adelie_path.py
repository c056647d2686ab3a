"""Time adelie's group-lasso path on the job in a file, and write the result back to it."""

import sys

import adelie
import numpy as np
from timing import timed

with np.load(sys.argv[1]) as job:
    A, y, grid, tol, size = np.asfortranarray(job["A"]), job["y"], job["grid"], float(job["tol"]), int(job["size"])
starts = np.arange(0, A.shape[1], size)
settings = {"intercept": False, "early_exit": False, "progress_bar": False, "tol": tol, "max_iters": 10**7}
seconds, state = timed(
    lambda: adelie.grpnet(
        A, adelie.glm.gaussian(y), groups=starts, penalty=np.ones(len(starts)), lmda_path=grid / len(y), **settings
    )
)
np.savez(sys.argv[1], seconds=seconds, X=state.betas.toarray())
