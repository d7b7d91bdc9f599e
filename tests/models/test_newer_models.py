"""Each model against its equations, one session at a time."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from sessgnn.losses import ContrastiveLoss
from sessgnn.models import slist
from tests.helpers import as_data, model_of, observing
from tests.models.equations import (
    ITEMS,
    SESSIONS,
    D,
    assert_logits,
    attend,
    gru_states,
    make,
    transformer,
    unit,
)


def test_core():
    model = make("core")

    def logits(session):
        x = model.item_embedding[session]
        weight = model.lin_weight(transformer(model.transformer, x, True))[:, 0].softmax(0)
        return 14 * unit(model.item_embedding) @ unit(weight @ x)

    assert_logits(model, logits)


def test_core_drops_entries_of_the_candidates_only_in_training():
    model = make("core", dim=100)
    graph = model.transform(as_data(SESSIONS))
    assert model(graph).items.all()
    assert (model.train()(graph).items == 0).double().mean() == pytest.approx(0.2, abs=0.03)


def test_miasrec():
    model, kept = make("miasrec"), []

    def logits(session):
        x = model.item_embedding[session[::-1]]
        x = torch.cat([x.mean(0, keepdim=True), x])
        frequency = [0] + [min(session.count(item), 2) - 1 for item in session[::-1]]
        out = transformer(model.transformer, x + model.frequency_embedding[frequency], False)
        gate = model.highway.lin(torch.cat([x, out], dim=1)).sigmoid()
        out = gate * x + (1 - gate) * out
        half = out @ model.importance / 2
        low, high = half.max() - 1, half.max()
        for _ in range(50):  # 1.5-entmax, by bisection.
            weight = (half - (middle := (low + high) / 2)).relu() ** 2
            low, high = (middle, high) if weight.sum() > 1 else (low, middle)
        kept.append(weight > 0)
        cosines = unit(out[weight > 0]) @ unit(model.item_embedding).T
        return 14 * (0.9 * cosines.amax(0) + 0.1 * cosines.mean(0))

    model.importance *= 50
    assert_logits(model, logits)
    assert 1 < kept[0].sum() < len(kept[0])


def test_atten_mixer():
    model = make("atten_mixer", levels=3, heads=2)
    mixer = model.readout

    def logits(session):
        x = unit(model.item_embedding[session])
        recent = torch.cat([x.flip(0), x.new_zeros(2, D)])
        levels = [unit(lin(recent[: n + 1].flatten())) for n, lin in enumerate(mixer.lin_levels)]
        keys, values = mixer.lin_key_value(x).chunk(2, dim=1)
        heads = []
        for head in (slice(0, D // 2), slice(D // 2, D)):
            queries = [mixer.lin_query(level)[head] for level in levels]
            maps = torch.stack([(2 * (keys[:, head] @ q).sigmoid()).softmax(0) for q in queries])
            heads.append((2 * maps.norm(4, dim=0)).softmax(0) @ values[:, head])
        vector = mixer.lin_out(torch.cat([mixer.norm(torch.cat(heads)), x[-1]]))
        return 12 * unit(model.item_embedding) @ unit(vector)

    assert_logits(model, logits)


def test_msgifsr():
    model = make("msgifsr", levels=3)
    table, layer = unit(model.item_embedding), model.layers[0]

    def embed(run):
        x = table[list(run)]
        return x[0] if len(run) == 1 else unit(x.mean(0) + gru_states(model.gru, x)[-1])

    def log_probabilities(session):
        s, n = tuple(session), len(session)
        runs = list({s[t : t + k] for k in (1, 2, 3) for t in range(n - k + 1)})
        spans = [s[t : t + k + 1] for k in (1, 2, 3) for t in range(n - k)]
        within = {(span[:-1], span[1:]) for span in spans}
        across = {(span[:cut], span[cut:]) for span in spans if len(span) > 2 for cut in (1, -1)}
        types = [within, across, *({(b, a) for a, b in edges} for edges in (within, across))]
        x = {run: embed(run) for run in runs}

        def convolve(run):
            heads = torch.zeros(2, D).double()
            for kind, edges in enumerate(types):
                if sources := [x[a] for a, b in edges if b == run]:
                    stacked, own = torch.stack(sources), layer.lin_target(x[run]).view(4, 2)[kind]
                    logit = F.leaky_relu(
                        layer.lin_source(stacked).view(-1, 4, 2)[:, kind] + own, 0.2
                    )
                    values = layer.lin_value(stacked).view(-1, 4, 2, D)[:, kind]
                    heads += (logit.softmax(0).unsqueeze(2) * values).sum(0)
            mean = torch.stack([x[other] for other in runs if len(other) == len(run)]).mean(0)
            return unit(x[run] + heads.amax(0) + mean)

        h, vector = torch.stack([convolve(run) for run in runs]), 0
        for k, (readout, share) in enumerate(
            zip(model.readouts, model.level_logits.softmax(0), strict=True)
        ):
            last = h[runs.index(s[-k - 1 :])]
            vector += share * unit(readout.lin_out(torch.cat([attend(readout, h, last), last])))
        logits, repeat = 12 * table @ unit(vector), model.repeat_gate(unit(vector)).sigmoid()
        seen, result = torch.tensor([item in s for item in range(ITEMS)]), torch.empty_like(logits)
        result[seen] = repeat * logits[seen].softmax(0)
        result[~seen] = (1 - repeat) * logits[~seen].softmax(0)
        return result.log()

    assert_logits(model, log_probabilities, lambda logits: logits.log_softmax(1))


def test_csrm():
    model = make("csrm", memory=40, neighbours=5)
    latest = observing(model, ITEMS)[-40:]

    def read(session):
        states = gru_states(model.gru, model.item_embedding[session])
        return attend(model.attention, states, states[-1]), states[-1]

    def logits(session):
        attended, last = read(session)
        memory = torch.stack([read(other)[0] for other in latest if other[0] != session[0]])
        cosines, nearest = F.cosine_similarity(attended, memory).topk(5)
        found = cosines.softmax(0) @ memory[nearest]
        attended, last, found = (F.layer_norm(part, (D,)) for part in (attended, last, found))
        gate = model.lin_gate(torch.cat([attended, last, found])).sigmoid()
        mixed = gate * torch.cat([attended, last]) + (1 - gate) * torch.cat([found, found])
        return model.item_embedding @ model.lin_out(mixed)

    assert_logits(model, logits)


def test_only_a_training_step_writes_to_csrms_memory_and_its_own_session_never_reads_that():
    model = make("csrm", memory=3).requires_grad_()
    model.observe(as_data([[20, 1], [21, 1], [22, 1], [23, 1]]))

    def scores(session):
        return model.scorer()(as_data([session]))(slice(None))

    def step(*sessions):
        encoding = model(model.transform(as_data(sessions)))
        contrast = ContrastiveLoss(D).double()(encoding, None)
        (encoding.logits().sum() + contrast).backward()

    step([5, 6], [7])
    assert model.memory.first_item.tolist() == [21, 22, 23]
    model.train()
    step([1, 2, 3], [4])
    assert model.memory.first_item.tolist() == [23, 1, 4]

    own, other = scores([1, 2]), scores([2, 2])
    model.memory.vectors[1] += 1
    assert torch.equal(scores([1, 2]), own)
    assert not torch.allclose(scores([2, 2]), other)


def dense_slist(sessions, alpha=0.8):
    """The weighted ridge regression, as plain least squares."""
    eye, inputs, targets = np.eye(ITEMS), [math.sqrt(10) * np.eye(ITEMS)], [np.zeros((ITEMS,) * 2)]
    for age, session in enumerate(sessions[::-1]):
        weight, items = math.exp(-age / len(sessions) / 2), eye[list(set(session))].sum(0)
        rows = [(alpha, items / items.sum(), items)]
        for at, item in enumerate(session[:-1]):
            later = sum(eye[other] / math.e**gap for gap, other in enumerate(session[at + 1 :]))
            rows.append((1 - alpha, eye[item], later))
        inputs += [math.sqrt(weight * share) * row for share, row, _ in rows]
        targets += [math.sqrt(weight * share) * row for share, _, row in rows]
    return np.linalg.lstsq(np.vstack(inputs), np.vstack(targets))[0]


def test_slist_is_the_ridge_regression(monkeypatch):
    monkeypatch.setattr(slist, "_ENTRIES_AT_ONCE", 7 * ITEMS * 200)  # Seven rows at a time.
    model = model_of({"name": "slist", "block": ITEMS}, ITEMS)
    sessions = torch.randint(ITEMS - 1, (200, 8)).tolist()  # The last item has no click.
    model.observe(as_data(sessions))
    matrix = dense_slist(sessions)
    expected = [
        sum(matrix[item] * math.exp(-back / 2) for back, item in enumerate(session[::-1])).clip(0)
        for session in SESSIONS
    ]
    assert_close(
        model(as_data(SESSIONS)).toarray(), np.stack(expected), atol=1e-5, rtol=0, check_dtype=False
    )


def test_slists_rows_are_bounded_and_near_the_exact_ones():
    model = model_of({"name": "slist", "block": 4, "neighbours": 10}, ITEMS)
    sessions = observing(model, ITEMS)
    found, exact = model.table.matrix.toarray(), dense_slist(sessions)
    assert (found != 0).sum(1).max() == 10 < (exact != 0).sum(1).min()
    least_error = np.linalg.norm(np.sort(abs(exact))[:, :-10])  # Of any 10 entries in a row.
    assert np.linalg.norm(found - exact) < 1.1 * least_error
