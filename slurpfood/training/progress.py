"""What a run has done so far, apart from its weights, and what follows from that."""

from dataclasses import dataclass, field

WARM_UP_SHARE = 0.1


@dataclass
class Progress:
    """The finished epochs, and the running totals of the current one."""

    history: list[dict[str, float]] = field(default_factory=list)
    step: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    audio_seconds: float = 0.0

    @property
    def epoch(self) -> int:
        return len(self.history) + 1

    @property
    def best_epoch(self) -> int:
        """The one with the best dev scores; among equals, the lowest dev loss."""
        best = max(
            self.history,
            key=lambda row: (row["dev_accuracy"] + row.get("dev_slu_f1", 0), -row["dev_loss"]),
        )
        return int(best["epoch"])

    def after_epoch(
        self, dev_loss: float, dev_accuracy: float, dev_slu_f1: float | None = None
    ) -> "Progress":
        row = {
            "epoch": self.epoch,
            "train_loss": self.loss_sum / self.step,
            "dev_loss": dev_loss,
            "dev_accuracy": dev_accuracy,
            **({} if dev_slu_f1 is None else {"dev_slu_f1": dev_slu_f1}),
            "seconds": self.seconds,
            "audio_seconds": self.audio_seconds,
        }
        return Progress([*self.history, row])

    def is_over(self, epochs: int, patience: int | None) -> bool:
        """Whether all epochs are done, or the last `patience` bettered no dev score or loss.

        On a small dev set, accuracy can stall for epochs while the model is still learning.
        """
        done = len(self.history)
        if done >= epochs:
            return True
        if not (patience and done):
            return False
        lowest_loss = min(self.history, key=lambda row: row["dev_loss"])
        return done - max(self.best_epoch, lowest_loss["epoch"]) >= patience


def triangle(share_done: float) -> float:
    """The share of the learning rate to use: up from nothing, then down to nothing.

    >>> [round(triangle(share), 2) for share in (0.05, 0.1, 0.55, 1)]
    [0.5, 1.0, 0.5, 0.0]
    """
    return min(share_done / WARM_UP_SHARE, (1 - share_done) / (1 - WARM_UP_SHARE))
