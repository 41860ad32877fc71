# SPDX-License-Identifier: MIT
"""Transcribe a WAV file with whisper-tiny, whose decoder keeps its caches in a `braze.State`.

    python examples/transcribe.py speech.wav

The file holds 16-bit samples, at any rate. Each 30 seconds are transcribed by themselves.
"""

import argparse
import json
import wave
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import braze

REPOSITORY = "Xenova/whisper-tiny"
RATE, WINDOW, HOP, BANDS = 16000, 400, 160, 80
CHUNK = 30 * RATE

Array = NDArray[Any]


def read_wav(path: Path) -> Array:
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2:
            raise wave.Error(f"its samples have {8 * file.getsampwidth()} bits, and not 16")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        samples = frames.reshape(-1, file.getnchannels()).mean(axis=1) / 2**15
        count = len(samples) * RATE // file.getframerate()
    if not count:
        return np.zeros(0)
    resampled: Array = np.fft.irfft(np.fft.rfft(samples), count) * (count / len(samples))
    return resampled


def mel_filters() -> Array:
    """Return triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mel."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = (edges[band : band + 3] for band in range(BANDS))
    return np.array([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners])


def log_mel_spectrogram(samples: Array) -> Array:
    padded = np.pad(np.pad(samples, (0, CHUNK - len(samples))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:-1:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    logs = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    features: Array = np.maximum(logs, logs.max() - 8) / 4 + 1
    return features.astype(np.float32)


class Whisper:
    def __init__(self) -> None:
        def fetch(name: str) -> str:
            return hf_hub_download(REPOSITORY, name)

        self.encoder = braze.load(fetch("onnx/encoder_model.onnx"))
        self.decoder = braze.load(
            fetch("onnx/decoder_model_merged.onnx"), state={"present.*": "past_key_values.*"}
        )
        self.tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
        self.config = json.loads(Path(fetch("generation_config.json")).read_bytes())

    def decode(self, samples: Array, language: str) -> list[int]:
        features = log_mel_spectrogram(samples)[None]
        (heard,) = self.encoder.run({"input_features": features}, ["last_hidden_state"])
        marks = ("startoftranscript", language, "transcribe", "notimestamps")
        step = [self.tokenizer.token_to_id(f"<|{mark}|>") for mark in marks]
        state, end = braze.State(self.decoder), self.config["eos_token_id"]
        tokens: list[int] = []
        while len(marks) + len(tokens) < self.config["max_length"]:
            feeds = {"input_ids": [step], "use_cache_branch": [bool(tokens)]}
            logits = state.run({"encoder_hidden_states": heard, **feeds})[0][0, -1]
            logits[self.config["suppress_tokens"]] = -np.inf
            # The tokens after the end's are marks and times, and no text.
            token = int(logits[: end + 1].argmax())
            if token == end:
                break
            tokens.append(token)
            step = [token]
        return tokens

    def transcribe(self, samples: Array, language: str = "en") -> str:
        chunks = (samples[at : at + CHUNK] for at in range(0, len(samples), CHUNK))
        tokens = [token for chunk in chunks for token in self.decode(chunk, language)]
        return str(self.tokenizer.decode(tokens)).strip()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("wav", type=Path)
    parser.add_argument("--language", default="en", help="a code such as en or de")
    arguments = parser.parse_args()
    try:
        samples = read_wav(arguments.wav)
    except (OSError, EOFError, wave.Error) as error:
        parser.error(f"{arguments.wav}: {str(error) or 'it is no whole WAV file'}")
    whisper = Whisper()
    if f"<|{arguments.language}|>" not in whisper.config["lang_to_id"]:
        parser.error(f"whisper knows no language {arguments.language}")
    print(whisper.transcribe(samples, arguments.language))


if __name__ == "__main__":
    main()
