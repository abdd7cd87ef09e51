import pytest

from firstfault.sources.logs.divergence import Divergence
from firstfault.sources.logs.printed_scalars import scalars_in


def verdict(lines):
    divergence = Divergence()
    for number, text in enumerate(lines, 1):
        for scalar in scalars_in(text, number):
            divergence.add(scalar)
    return divergence.verdict


def steps(*pairs):
    return [f"step {step} | loss {loss} | grad_norm {norm}" for step, (loss, norm) in enumerate(pairs, 1)]


GOOD, SKIPPED, DEAD = (2.5, 1.0), (2.5, "inf"), ("nan", "nan")


def test_the_first_bad_step_is_that_of_the_last_streak():
    streak = verdict(steps(SKIPPED, SKIPPED, GOOD, DEAD, GOOD, DEAD, DEAD, DEAD))
    assert (streak.first.step, streak.count) == (6, 3)


def test_gradients_that_went_bad_first_give_the_step():
    assert verdict(steps(GOOD, SKIPPED, DEAD, DEAD, DEAD)).first.step == 2


def test_a_loss_of_zero_beside_nan_gradients_is_a_hidden_nan():
    assert verdict(steps(GOOD, *[(0.0, "nan")] * 3)).first.step == 2


@pytest.mark.parametrize("dead", ["0.0", "nan"])
@pytest.mark.parametrize(
    "ending", ["{'train_runtime': 812.4, 'train_loss': 0.65}", "  train_loss     =     0.65", "wandb: train_loss 0.65"]
)
def test_the_trainers_mean_over_the_whole_run_is_no_recovery(dead, ending):
    logged = [f"{{'loss': {loss}, 'grad_norm': {norm}}}" for loss, norm in (GOOD, *[(dead, "nan")] * 4)]
    assert verdict([*logged, ending]).first.line == 2


@pytest.mark.parametrize(
    "lines",
    [
        steps(*[SKIPPED] * 20),
        steps(*[DEAD] * 50, GOOD),
        steps(GOOD, DEAD, DEAD),
        steps(*[(0.0, 0.0)] * 50),
        ["step 7 loss: nan"] * 8,
        [f"step {step} loss: 1.5 aux_loss: nan val_loss: nan val loss nan" for step in range(9)],
        ["loss info follows"] * 9,
        ["Test set: Average loss: nan", "[val] epoch 1 loss: nan", "valid | loss nan", "dev Loss: nan"] * 3,
        [f"Validation: 10%|# | {step}/9 [00:01<00:02, 3it/s, loss=nan]" for step in range(9)],
        [f"step {step} total loss 1.2 | mask loss nan | avg loss nan | best loss inf" for step in range(9)],
        [line for step in range(9) for line in (f"step {step} train_loss 1.2", f"step {step} mask loss nan")],
        [f"step {step}: loss=nan, skipping this batch" for step in (113, 150, 171)],
        ["4it [00:01, 3it/s, loss=nan]"] * 9,
    ],
    ids=[
        "scaler",
        "recovered",
        "too-early",
        "no-reward",
        "eight-ranks",
        "other-losses",
        "prose",
        "evaluation",
        "its-bar",
        "terms",
        "terms-apart",
        "skipped",
        "redrawn",
    ],
)
def test_what_is_no_divergence(lines):
    assert verdict(lines) is None


@pytest.mark.parametrize(
    "form",
    [
        " iteration {:8}/  5000 | lm loss: NAN | loss scale: 1.0 |",
        "Epoch 0:  2%|#  | {}/900 [00:09<07:01, 2.1it/s, v_num=3, train_loss=nan.0]",
        '{{"global_step": {}, "train/loss": NaN}}',
        "sec/step: 3 max_step=100 step {} loss nan | kl loss 0.0 | skipped steps: 0",
        "val loss 1.2 at step {}, train loss nan",
        "{}/900 [00:09<07:01, 2.1it/s, train_loss_step=nan.0]",
        "iter {}: loss inf, time 31.2ms",
        "step={} loss=tensor(nan, device='cuda:0')",
    ],
)
def test_the_forms_that_trainers_print(form):
    assert verdict(form.format(step) for step in (20, 30, 40)).first.step == 20


@pytest.mark.parametrize(
    "lines",
    [
        [f"step {step} loss 2.5 grad_norm inf" for step in (100, 200, 300, 400)],
        [f"step {step} loss 2.5 grad_norm inf" for step in range(0, 99_000, 2001)],
        [f"step {step * 90 + step % 7} overflow: grad_norm nan" for step in range(50)],
        ["loss 2.5", "loss 2.4", "loss 2.3 grad_norm inf"] * 50,
    ],
    ids=["a few", "at each doubling", "only the overflows", "the same without steps"],
)
def test_a_scalers_overflows_in_a_sparse_log_are_no_divergence(lines):
    assert verdict(lines) is None


@pytest.mark.parametrize("form", ["step {} loss 2.5 grad_norm inf", "loss 2.5 grad_norm nan"])
def test_gradients_that_are_never_finite_again_are(form):
    assert verdict(form.format(step) for step in (1, *range(10, 330, 10))).first.line == 1


def test_a_step_is_given_as_the_log_counts_it():
    assert verdict(f"step 1,{step} loss nan" for step in (200, 300, 400)).first.step == 1200
    assert "step 7 of epoch 3" in verdict(f"Epoch 3: {step}/90 [00:01, loss=nan]" for step in (7, 8, 9)).summary
