# SPDX-License-Identifier: MIT
"""Small networks with the structure of BERT, Llama and ResNet. Each gives logits of CLASSES."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES, WIDTH, HEADS, POSITIONS = 50, 32, 4, 24


def split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, WIDTH // HEADS)).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class BertLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 48), nn.GELU(), nn.Linear(48, WIDTH))
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = map(split_heads, self.attend(x).chunk(3, -1))
        y = functional.scaled_dot_product_attention(query, key, value, mask)
        x = self.first_norm(x + self.mix(merge_heads(y)))
        return self.second_norm(x + self.feed(x))


class Bert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(CLASSES, WIDTH, padding_idx=0)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.layers = nn.ModuleList(BertLayer() for _ in range(2))
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, CLASSES))

    @staticmethod
    def example(batch: int, size: int) -> Tensor:
        tokens = torch.randint(1, CLASSES, (batch, size))
        tokens[0, -3:] = 0
        return tokens

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.positions(torch.arange(tokens.shape[1], device=tokens.device))
        for layer in self.layers:
            x = layer(x, (tokens != 0)[:, None, None])
        return self.head(x[:, 0])


class LlamaLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.query, self.key_value, self.mix, self.gate, self.up, self.down = (
            nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(6)
        )

    def forward(self, x: Tensor, angles: Tensor) -> Tensor:
        def rotate(y: Tensor) -> Tensor:
            low, high = y.chunk(2, -1)
            return y * angles.cos() + torch.cat([-high, low], -1) * angles.sin()

        y = self.first_norm(x)
        query, (key, value) = self.query(y), map(split_heads, self.key_value(y).chunk(2, -1))
        y = functional.scaled_dot_product_attention(
            rotate(split_heads(query)), rotate(key), value, is_causal=True, enable_gqa=True
        )
        x = x + self.mix(merge_heads(y))
        y = self.second_norm(x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):
    example = staticmethod(Bert.example)

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(CLASSES, WIDTH)
        self.layers = nn.ModuleList(LlamaLayer() for _ in range(2))
        self.head = nn.Sequential(nn.RMSNorm(WIDTH), nn.Linear(WIDTH, CLASSES, bias=False))
        self.register_buffer("frequencies", 1e4 ** -torch.arange(0, 1, 2 * HEADS / WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        x, positions = self.words(tokens), torch.arange(tokens.shape[1], device=tokens.device)
        angles = torch.outer(positions, self.frequencies).repeat(1, 2)
        for layer in self.layers:
            x = layer(x, angles)
        return self.head(x)[:, -1]


def normalised_convolution(inputs: int, outputs: int, taps: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = normalised_convolution(inputs, outputs, 3, stride)
        self.second = normalised_convolution(outputs, outputs, 3, 1)
        self.skip = normalised_convolution(inputs, outputs, 1, 2) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x).relu_())
        y += self.skip(x)
        return y.relu_()


class ResNet(nn.Sequential):
    def __init__(self) -> None:
        stem = normalised_convolution(3, 8, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, CLASSES)
        super().__init__(*stem, ResidualBlock(8, 8, 1), ResidualBlock(8, 16, 2), *head)

    @staticmethod
    def example(batch: int, size: int) -> Tensor:
        return torch.randn(batch, 3, 20 + size, 20 + size)
