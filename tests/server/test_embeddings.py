import numpy as np
import openai
import pytest

from tests.support.serving import serving
from tests.support.sessions import install_recall_model

TEXTS = ["The cat sleeps on the sofa.", "A kitten is napping on the couch.", "Interest rates rose again.", ""]


async def test_vectors_have_unit_length_follow_meaning_and_cover_a_long_text(kept_recall_model):
    install_recall_model(kept_recall_model)
    async with serving() as served:
        (listed,) = (await served.sdk.models.list()).data
        assert (listed.id, listed.capabilities["completion_chat"]) == ("recall", False)
        embed = served.sdk.embeddings.create
        floats = await embed(model="recall", input=TEXTS, encoding_format="float", dimensions=384)
        vectors = np.array([each.embedding for each in floats.data])
        assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
        assert vectors[0] @ vectors[1] > 0.5 > 0.2 > vectors[0] @ vectors[2]

        # By default the SDK asks for base64 and decodes it, which its own strict check does not allow for.
        lenient = served.sdk.with_options(_extra_kwargs={"_strict_response_validation": False})
        one = await lenient.embeddings.create(model="recall", input=TEXTS[0])
        assert (one.data[0].embedding, one.usage.prompt_tokens) == (floats.data[0].embedding, 9)

        long = await embed(model="recall", input=f"{TEXTS[2]} " * 60 + f"{TEXTS[0]} " * 60, encoding_format="float")
        assert min(vectors[[0, 2]] @ long.data[0].embedding) > 0.3

        for wrong, words in (
            ({"input": ["Short.", "word " * 9000]}, "Input 1 is too large"),
            ({"input": [[1, 2]]}, "Token ids"),
            ({"input": []}, "1 to 2,048"),
            ({"input": "Hi", "dimensions": 64}, "384 dimensions"),
        ):
            with pytest.raises(openai.BadRequestError, match=words):
                await embed(model="recall", **wrong)


async def test_a_missing_model_is_named_with_its_remedy():
    async with serving() as served:
        for name, words in (("recall", "tuffy models pull recall"), ("text-embedding-3-small", "Use recall")):
            with pytest.raises(openai.NotFoundError, match=words):
                await served.sdk.embeddings.create(model=name, input="Hi")
