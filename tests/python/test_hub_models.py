# SPDX-License-Identifier: MIT
"""Published files, against ONNX Runtime."""

import json
import sys
import wave

import numpy as np

import braze
from helpers import ROOT, execute, reference, tokens

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def test_quantised_minilm_is_as_near_the_original_as_in_onnxruntime(download, minilm):
    """A rounding that goes the other way spreads through the layers, so no two runtimes agree."""
    path = download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    feeds = tokens(4, 40, 20000)
    original, theirs = reference(minilm, feeds), reference(path, feeds)
    [ours] = braze.load(path).run(feeds)
    assert np.linalg.norm(ours - original) < 1.1 * np.linalg.norm(theirs - original)


def test_the_example_hears_what_piper_says(download, tmp_path):
    voice = json.loads(download(PIPER[0], f"{PIPER[1]}.json").read_bytes())
    sounds = "^ðə wˈɛðɚɹ ɪz vˈɛɹi ɡˈʊd tədˈeɪ.$"  # noqa: RUF001
    ids = [number for sound in sounds for number in (*voice["phoneme_id_map"][sound], 0)][:-1]
    feeds = {"input": [ids], "input_lengths": [len(ids)], "scales": [0, 1, 0]}
    [audio] = braze.load(download(*PIPER)).run(feeds)
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, voice["audio"]["sample_rate"], 0, "NONE", ""))
        file.writeframes((np.pad(audio.ravel(), 8000) * 32767).astype("<i2").tobytes())
    heard = execute(sys.executable, ROOT / "examples/transcribe.py", tmp_path / "a.wav")
    assert heard.stdout == "The weather is very good today.\n", heard.stderr


def test_piper_speaks(download):
    path = download(*PIPER)
    model = braze.load(path)
    for length in (3, 25):
        phonemes = np.random.default_rng(length).integers(3, 120, (1, length))
        feeds = {"input": phonemes, "input_lengths": np.array([length])}
        quiet = feeds | {"scales": np.float32([0, 1, 0])}
        np.testing.assert_allclose(model.run(quiet)[0], reference(path, quiet), atol=1e-3)
    [audio] = model.run(feeds | {"scales": np.float32([0.667, 1, 0.8])})
    assert 0.005 < audio.std() < 0.5
