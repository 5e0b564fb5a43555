"""From a recipe's name to its trained networks."""

from ..compact.recipe import train_compact
from ..export import Trained
from ..plan import Job
from .catalogue import refusal


def train_recipe(job: Job) -> dict[str, Trained]:
    if job.plan.recipe != "compact":
        raise refusal(f"{job.plan.recipe} cannot be trained yet")
    return train_compact(job)
