"""What each engine makes of a role's flags."""

import pytest

from govern.engines import engine_named
from govern.engines.ambient import tuning_variables


def role_of(engine_name, args):
    engine = engine_named(engine_name)
    return engine, engine.role("agg", args)


def test_zero_is_a_value_and_only_false_and_null_give_no_flag():
    engine, role = role_of("vllm", {"swap-space": 0, "enforce-eager": False, "seed": None})
    assert engine.flag_words(role) == ["--swap-space", "0"]


@pytest.mark.parametrize(("written", "tokens"), [("8k", 8000), ("8K", 8192), (4096, 4096)])
def test_vllm_reads_a_capital_suffix_as_binary(written, tokens):
    engine, role = role_of("vllm", {"max-model-len": written})
    assert engine.context_length(role) == tokens


def test_an_eager_vllm_has_no_graph_to_outgrow():
    args = {"max-num-seqs": 64, "max-cudagraph-capture-size": 8}
    engine, capturing = role_of("vllm", args)
    _, eager = role_of("vllm", args | {"enforce-eager": True})
    assert engine.graph_limits(capturing) == ("max-num-seqs", 64, 8)
    assert engine.graph_limits(eager) is None


@pytest.mark.parametrize(
    ("name", "args", "method"),
    [
        ("sglang", {"speculative-algorithm": "EAGLE", "speculative-num-steps": 3}, "eagle"),
        ("sglang", {"speculative-algorithm": "DFLASH", "speculative-num-draft-tokens": 4}, "dflash"),
        ("trtllm", {"speculative_config": {"decoding_type": "MTP", "max_draft_len": 3}}, "mtp"),
        ("trtllm", {"speculative_config": {"decoding_type": "MTP", "num_nextn_predict_layers": 3}}, "mtp"),
        ("tilert", {"with-mtp": True, "num-mtp": 3, "model": "glm5"}, "mtp"),
        ("tilert", {"with-mtp": True, "num-mtp": 3, "model": "dsv41"}, "dspark"),
    ],
)
def test_three_drafts_are_read_in_each_spelling(name, args, method):
    engine, role = role_of(name, args)
    speculation = engine.speculation(role)
    assert (speculation.method, speculation.drafts) == (method, 3)


@pytest.mark.parametrize(("dp_attention", "gpus"), [(False, 8), (True, 4)])
def test_sglangs_ranks_have_gpus_of_their_own_unless_attention_is_data_parallel(dp_attention, gpus):
    engine, role = role_of("sglang", {"tp-size": 4, "dp-size": 2, "enable-dp-attention": dp_attention})
    assert engine.gpus_taken(role) == gpus


def test_atom_shares_a_workers_gpus_among_its_data_parallel_ranks():
    engine, role = role_of("atom", {"data-parallel-size": 2})
    assert engine.command(role._replace(gpus=8), "lab/M")[-2:] == ["--tensor-parallel-size", "4"]


def test_tokenspeed_drafts_a_chain_only_when_told_to():
    args = {"speculative-algorithm": "MTP", "speculative-num-steps": 3, "speculative-num-draft-tokens": 4}
    engine, unstated = role_of("tokenspeed", args)
    _, stated = role_of("tokenspeed", args | {"speculative-eagle-topk": 1})
    assert [field[-1] for field, _ in engine.chain_faults(unstated)] == ["speculative-eagle-topk"]
    assert engine.chain_faults(stated) == []


def test_a_variable_about_the_host_tunes_no_engine():
    names = ["VLLM_USE_V1", "VLLM_CACHE_ROOT", "NCCL_ALGO", "NCCL_SOCKET_IFNAME", "PATH"]
    assert tuning_variables(names) == ["NCCL_ALGO", "VLLM_USE_V1"]
