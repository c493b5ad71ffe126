"""`lossrt bench`: what it reads, counts, checks and reports."""

import csv
import json
import re

import pytest

HEADER = "name,loss,rows,classes,inner,dtype,targets,ignored,smoothing,softcap\n"
PLAIN = "plain,cross_entropy,1000,64,1,f32,index,0,0,0\n"


def listing(lossrt, text):
    (lossrt.folder / "list.csv").write_bytes(text.encode())
    return {"workloads": "list.csv", "quick": True}


def measure(lossrt, text, **flags):
    return json.loads(lossrt("bench", **listing(lossrt, text), json=True, **flags))


@pytest.mark.parametrize(
    "name", ["standard", "shapes", "options", "sweep", "pointwise", "divergences", "linear"]
)
def test_shipped_list_runs_at_a_small_size(lossrt, name):
    with (lossrt.root / f"tools/workloads/{name}.csv").open() as file:
        lines = list(csv.DictReader(file))
    for line in lines:
        for extent in {"rows", "classes", "inner", "features"} & line.keys():
            line[extent] = str(min(int(line[extent]), 21))
    results = measure(lossrt, "\n".join(map(",".join, [lines[0], *map(dict.values, lines)])))
    expected = [(line["name"], which) for line in lines for which in ("forward", "train")]
    assert [(result["name"], result["pass"]) for result in results] == expected
    for result in results:
        assert {"time_us", "floor_us"} <= result.keys()
        assert (".fused." if result["pass"] == "train" else ".forward.") in result["sku"]


@pytest.mark.parametrize(
    ("line", "read", "gradient"),
    [
        (PLAIN, 256_000 + 8000, 256_000),
        ("soft,cross_entropy,10,64,1,bf16,soft,0,0,0", 2 * 1280, 1280),
        ("pointwise,smooth_l1,10,64,1,f64,dense,0,0,0", 2 * 5120, 5120),
        ("kl,reverse_kl,10,64,1,bf16,dense,0,0,0", 2 * 1280, 1280),
        ("image,cross_entropy,2,64,50,f32,index,0.5,0,0", 25_600 + 800, 25_600),
        ("short,cross_entropy,100,10,1,f32,index,0.5,0,0", 4000 + 800, 4000),
    ],
)
def test_floor_counts_the_fewest_bytes(lossrt, line, read, gradient):
    forward, train = measure(lossrt, HEADER + line)
    assert (forward["bytes_read"], forward["bytes_written"]) == (read, 0)
    assert (train["bytes_read"], train["bytes_written"]) == (read, gradient)


def test_gpu_checks_and_times_rotating_sets_and_the_bare_products(lossrt):
    lossrt.use_simulator()
    lossrt.environment["LD_PRELOAD"] += f":{lossrt.build / 'libsimulated_bench.so'}"
    text = "name,loss,rows,features,classes,dtype,bias\nx,linear_cross_entropy,3,8,20,f16,1"
    (train,) = measure(lossrt, text, pass_="train")
    assert {"time_us", "floor_us"} <= train.keys()


def test_a_step_needs_a_gpu(lossrt):
    flags = listing(lossrt, HEADER + PLAIN)
    assert "--in-step needs a GPU" in lossrt.refusal("bench", **flags, in_step=True, device="host")


def test_ignored_rows_are_written_but_not_read(lossrt):
    (train,) = measure(lossrt, HEADER + PLAIN.replace("index,0", "index,0.75"), pass_="train")
    assert train["bytes_read"] == pytest.approx(256_000 / 4 + 8000, rel=0.15)
    assert train["bytes_written"] == 256_000


def test_masked_rows_of_a_divergence_are_read_from_neither_tensor(lossrt):
    (forward, _) = measure(lossrt, HEADER + "kl,forward_kl,1000,64,1,f32,dense,0.75,0,0")
    assert forward["bytes_read"] == pytest.approx(2 * 256_000 / 4 + 1000, rel=0.15)


def test_floor_counts_weights_and_the_targets_gradient(lossrt):
    text = "name,loss,rows,classes,dtype,weights,targets_gradient\nx,mse,10,10,bf16,1,1"
    (train,) = measure(lossrt, text, pass_="train")
    assert (train["bytes_read"], train["bytes_written"]) == (2 * 200 + 400, 2 * 200)


def test_linear_line_counts_its_layer_and_is_checked(lossrt):
    text = (
        "name,loss,rows,features,classes,dtype,bias,argmax\nx,linear_cross_entropy,90,64,50,f32,1,1"
    )
    (train,) = measure(lossrt, text, pass_="train")
    assert train["bytes_read"] == 4 * 64 * (90 + 50) + 8 * 90
    assert train["bytes_written"] == 4 * 64 * (90 + 50) + 4 * 50 + 8 * 90
    lossrt.environment["LD_PRELOAD"] = str(lossrt.build / "libfaulty_run.so")
    for fault, cause in {
        "term": "loss of row 0",
        "gradient": "row 0, feature 0",
        "unwritten": "unwritten",
    }.items():
        lossrt.environment["LOSSRT_TEST_FAULT"] = fault
        assert cause in lossrt.attempt("bench", **listing(lossrt, text), pass_="train").stderr


@pytest.mark.parametrize("loss", ["cross_entropy", "jensen_shannon", "sigmoid_focal"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("mean", "the mean"),
        ("term", "the loss of (row|element) 0"),
        ("gradient", "the gradient of (row 0, class|element) 0"),
        ("unwritten", "unwritten"),
    ],
)
def test_wrong_result_gets_no_time(lossrt, loss, fault, cause):
    lossrt.environment["LD_PRELOAD"] = str(lossrt.build / "libfaulty_run.so")
    lossrt.environment["LOSSRT_TEST_FAULT"] = fault
    flags = listing(lossrt, HEADER + f"x,{loss},1000,500,1,f32,,,,")
    done = lossrt.attempt("bench", **flags, pass_="train", json=True)
    (result,) = json.loads(done.stdout)
    assert done.returncode == 1
    assert re.search(cause, result["error"])
    assert "time_us" not in result


def test_table_holds_only_what_was_asked(lossrt):
    flags = listing(lossrt, HEADER + PLAIN + PLAIN.replace("plain", "other"))
    lossrt.environment["LOSSRT_INSTRUCTION_SET"] = "baseline"  # so that there is one candidate
    text = lossrt("bench", **flags, only="other", pass_="forward", all_skus=True)
    _, heading, row = (line.split() for line in text.splitlines())
    assert heading == ["name", "pass", "time_us", "floor_us", "share", "sku"]
    assert row[:2] == ["other", "forward"]
    assert "'absent'" in lossrt.refusal("bench", **flags, only="plain,absent")


def test_sku_that_cannot_serve_a_line_fails_only_that_line(lossrt):
    sku = measure(lossrt, HEADER + PLAIN)[1]["sku"]
    done = lossrt.attempt("bench", **listing(lossrt, HEADER + PLAIN), sku=sku, json=True)
    assert ["error" in result for result in json.loads(done.stdout)] == [True, False]
    assert done.returncode == 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (HEADER + PLAIN).replace("\n", "\r\n"),
        (HEADER + PLAIN).replace(",", ";"),
        (HEADER + PLAIN).replace(",", "\t"),
        (HEADER.upper() + PLAIN).replace(",", " , "),
        "# a comment\n\n" + HEADER + ",,,,,,,,,\n" + PLAIN + "\n\n",
        '"dtype","classes","rows","loss","name"\n"f32","64","1000","cross-entropy","plain"',
    ],
)
def test_list_may_come_from_a_spreadsheet(lossrt, text):
    (result,) = measure(lossrt, text, pass_="forward")
    assert (result["name"], result["bytes_read"]) == ("plain", 264_000)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no workloads"),
        (HEADER, "no workloads"),
        (PLAIN, "line 1: the header lacks"),
        (HEADER.replace("softcap", "softcaps") + PLAIN, "'softcaps' is unknown"),
        (HEADER.replace("softcap", "rows") + PLAIN, "'rows' is repeated"),
        (HEADER + PLAIN + PLAIN, "line 3: the name 'plain' is repeated"),
        (HEADER + PLAIN[:-5], "line 2: it has fewer cells"),
        (HEADER + PLAIN.replace("1000", "1,000"), "line 2: it has more cells"),
        (HEADER + PLAIN.replace("1000", "1e3"), "rows is '1e3'"),
        (HEADER + PLAIN.replace("1000", "0"), "at least 1"),
        (HEADER + PLAIN.replace("1000", str(2**62)), "2^56"),
        (HEADER + PLAIN.replace("f32", "int8"), "dtype is 'int8'"),
        (HEADER + PLAIN.replace("index,0", "index,50"), "ignored"),
        (HEADER + PLAIN.replace("index,0", "soft,0.5"), "soft targets"),
        (HEADER + PLAIN.replace("0,0,0", "0,2,0"), "label_smoothing"),
        (HEADER + "x,smooth_l1,4,4,1,f32,dense,0,0,30", "softcap does not apply to smooth-l1"),
        (HEADER + "x,forward_kl,4,4,2,f32,dense,0,0,0", "inner must be 1"),
        (HEADER + "x,linear_cross_entropy,4,4,1,f32,index,0,0,0", "features"),
        ("name,loss,rows,classes,dtype,delta\nx,mse,4,4,f32,1", "delta does not apply to mse"),
        (HEADER + '"' + PLAIN, "quote"),
        ("name,loss,rows,classes,dtype,index_type\nx,cross_entropy,4,257,f32,u8", "u8"),
        ("\0n\0a\0m\0e", "UTF-8"),
    ],
)
def test_faulty_list_is_named_with_its_cause(lossrt, text, cause):
    message = lossrt.refusal("bench", **listing(lossrt, text))
    assert "list.csv: " in message
    assert cause in message


def test_bench_needs_something_to_measure(lossrt):
    assert "--workloads" in lossrt.refusal("bench")
    assert "No such file" in lossrt.refusal("bench", workloads="absent.csv")


def test_host_time_reports_every_figure(lossrt):
    times = json.loads(lossrt("bench", host_time=True, quick=True, json=True))
    assert "first_plan_ms" in times
    assert len(times["cases"]) == 4
    for case in times["cases"]:
        assert case.keys() == {"name", "launches", "run_us", "bare_launches_us", "select_us"}
