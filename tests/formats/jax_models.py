"""Small models in Flax linen, Flax NNX, Equinox and plain JAX."""

from functools import cache, partial

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

KEY = jax.random.key(0)
TOKENS = jax.ShapeDtypeStruct((2, 8), jnp.int32)
LAYERS, WIDTH, HEADS, WORDS = 3, 16, 4, 50


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def random(*shape, seed=0):
    return jnp.asarray(np.random.default_rng(seed).standard_normal(shape), jnp.float32)


def size_of(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, mask):
        x += nn.MultiHeadDotProductAttention(HEADS, name="attn")(nn.LayerNorm()(x), mask=mask)
        hidden = nn.gelu(nn.Dense(4 * WIDTH, name="up")(nn.LayerNorm()(x)))
        return x + nn.Dense(WIDTH, name="down")(hidden), None


class Gpt(nn.Module):
    is_scanned: bool = False

    @nn.compact
    def __call__(self, tokens):
        x, mask = nn.Embed(WORDS, WIDTH, name="embed")(tokens), nn.make_causal_mask(tokens)
        if self.is_scanned:
            axes = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}, "in_axes": nn.broadcast}
            x, _ = nn.scan(nn.remat(Block), length=LAYERS, **axes)(name="layers")(x, mask)
        else:
            for number in range(LAYERS):
                x, _ = Block(name=f"layers_{number}")(x, mask)
        return nn.Dense(WORDS, name="head")(nn.LayerNorm()(x))


def gpt_macs(batch, length):
    layer = 12 * WIDTH * WIDTH + 2 * length * WIDTH
    return batch * length * (LAYERS * layer + WIDTH * WORDS)


@cache
def gpt(is_scanned=False):
    """Its function and the shapes of its variables."""
    module = Gpt(is_scanned)
    return lambda params, tokens: module.apply(params, tokens), jax.eval_shape(module.init, KEY, TOKENS)


class Vision(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.relu(nn.BatchNorm(use_running_average=True)(nn.Conv(8, (3, 3), strides=2)(x)))
        x = nn.silu(nn.GroupNorm(2)(nn.Conv(8, (3, 3), feature_group_count=8)(x)))
        x = nn.leaky_relu(nn.ConvTranspose(4, (2, 2), (2, 2))(nn.avg_pool(x, (2, 2), (2, 2))))
        x = nn.max_pool(x, (2, 2), (2, 2)).mean((1, 2))
        x = nn.Dropout(0.1, deterministic=False)(nn.elu(nn.Dense(8)(x)))
        return nn.log_softmax(nn.Dense(3)(x))


class Residual(nnx.Module):
    def __init__(self, rngs):
        self.conv, self.norm = nnx.Conv(4, 4, (3, 3), rngs=rngs), nnx.BatchNorm(4, rngs=rngs)

    def __call__(self, x):
        return nnx.relu(x + self.norm(self.conv(x)))


class ResNet(nnx.Module):
    def __init__(self, rngs):
        self.stem = nnx.Conv(3, 4, (3, 3), rngs=rngs)
        self.blocks = nnx.List([Residual(rngs) for _ in range(LAYERS)])
        self.head = nnx.Linear(4, 2, rngs=rngs)

    def __call__(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        return self.head(x.mean((1, 2)))


class GroupedAttention(nnx.Module):
    def __init__(self, rngs):
        linear = partial(nnx.Linear, 32, use_bias=False, rngs=rngs)
        self.q, self.k, self.v, self.o = linear(32), linear(8), linear(8), linear(32)

    def __call__(self, x):
        q, k, v = (it(x).reshape(*x.shape[:2], -1, 4) for it in (self.q, self.k, self.v))
        return self.o(jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape))


class Tagger(eqx.Module):
    embed: eqx.nn.Embedding
    mlp: eqx.nn.MLP

    def __init__(self, key):
        self.embed = eqx.nn.Embedding(WORDS, WIDTH, key=key)
        self.mlp = eqx.nn.MLP(WIDTH, 3, 32, 1, key=key)

    def __call__(self, tokens):
        return jax.vmap(self.mlp)(jax.vmap(self.embed)(tokens))


def mlp(params, x):
    hidden = jax.nn.relu(x @ params["hidden"]["w"] + params["hidden"]["b"])
    return hidden @ params["out"]["w"] + params["out"]["b"]


def mlp_loss(params, x):
    return (mlp(params, x) ** 2).sum()


def mlp_params():
    return {
        "hidden": {"w": random(4, 40, seed=1), "b": random(40, seed=2)},
        "out": {"w": random(40, 3, seed=3), "b": jnp.zeros(3)},
    }


def stacked(params, x):
    return jax.lax.scan(lambda h, w: (jnp.tanh(h @ w), h.sum()), x, params["w"])


def controlled(x, flag):
    x = jax.lax.while_loop(lambda it: it.sum() < 100, lambda it: it * 2 + 1, x)
    x = jax.lax.fori_loop(0, 5, lambda _, it: jnp.tanh(it @ it), x)
    return jax.lax.cond(flag, jnp.sin, lambda it: it @ it, x)
