"""How the servers that speak OpenAI Chat differ. In messages, <> stands for a name."""

from dataclasses import dataclass, field

from .rules import Refused

COMMON = (
    "model messages stream tools tool_choice parallel_tool_calls max_tokens temperature top_p stop n "
    "frequency_penalty presence_penalty response_format reasoning_effort metadata "
)
NOT_MISTRAL = "stream_options max_completion_tokens seed user store service_tier logprobs top_logprobs logit_bias "
TOO_LONG = "This model's maximum context length is {window} tokens. However, "
OPENAI_KEY = Refused("Incorrect API key provided.", 401, code="invalid_api_key")
NO_MODEL = Refused("The model `<>` does not exist or you do not have access to it.", 404, code="model_not_found")
NO_TOOLS = Refused("`tool calling` is not supported with this model", param="tools")
NO_VISION = Refused("Invalid content type. image_url is only supported by certain models.")


@dataclass(frozen=True)
class Dialect:
    owner: str
    overflow: str
    base: str = "/v1"
    counts_cap: bool = False
    embedder: bool = False
    open_list: bool = False
    fields: str = ""  # Empty where unknown fields are ignored.
    message_fields: str = ""
    unknown_field: str = ""
    roles: str = "system developer user assistant tool"
    call_id: str = ".+"
    bad_call_id: str = "Invalid 'tool_calls.id': <>"
    ends_on_assistant: str = ""
    reasoning: str = ""  # The key of the delta that carries it.
    usage: str = "asked"  # A chunk of its own if "asked" or "always"; in the "last" chunk; under "x_groq".
    caches: bool = True
    keep_alive: bytes = b""
    whole_calls: bool = False
    call_index: str = "counted"  # Or "zero", or "absent".
    after_calls: str = "tool_calls"
    no_model: Refused = NO_MODEL
    no_tools: Refused = NO_TOOLS
    no_vision: Refused = NO_VISION
    no_reasoning: Refused | None = None
    fails: dict = field(default_factory=dict)


DIALECTS = {
    "openai-chat": Dialect(
        "system",
        TOO_LONG + "your messages resulted in {input} tokens. Please reduce the length of the messages.",
        embedder=True,
        fields=COMMON + NOT_MISTRAL + "prompt_cache_key prompt_cache_options safety_identifier verbosity prediction",
        unknown_field="Unknown parameter: '<>'.",
        call_id=".{1,40}",
        bad_call_id="Invalid 'tool_calls.id': string too long. Expected a string with maximum length 40: <>",
        no_reasoning=Refused("Unrecognized request argument supplied: reasoning_effort"),
        fails={"key": OPENAI_KEY},
    ),
    "openrouter": Dialect(
        "openrouter",
        "This endpoint's maximum context length is {window} tokens. However, you requested about {total} tokens "
        "({input} of text input, {cap} in the output). Please reduce the length of either one.",
        base="/api/v1",
        counts_cap=True,
        open_list=True,
        reasoning="reasoning",
        usage="always",
        keep_alive=b": OPENROUTER PROCESSING\n\n",
        no_model=Refused("<> is not a valid model ID"),
        no_tools=Refused("No endpoints found that support tool use.", 404),
        no_vision=Refused("No endpoints found that support image input", 404),
        fails={
            "key": Refused("User not found.", 401),
            "rate_limit": Refused("Rate limit exceeded: free-models-per-min.", 429, error_type="rate_limit_exceeded"),
            "overloaded": Refused("Provider returned error", 503, error_type="provider_overloaded", raw="Overloaded"),
            "quota": Refused("Insufficient credits. Add more using https://openrouter.ai/settings/credits", 402),
            "signature": Refused("Provider returned error", raw="Invalid `signature` in `thinking` block"),
        },
    ),
    "groq": Dialect(
        "Groq",
        "Please reduce the length of the messages or completion.",
        base="/openai/v1",
        fields=COMMON + NOT_MISTRAL + "reasoning_format include_reasoning",
        message_fields="role content name tool_calls tool_call_id reasoning",
        unknown_field="property '<>' is unsupported",
        reasoning="reasoning",
        usage="x_groq",
        whole_calls=True,
        no_vision=Refused("messages[0].content must be a string"),
        no_reasoning=Refused("`reasoning_effort` is not supported with this model"),
        fails={
            "key": Refused("Invalid API Key", 401, code="invalid_api_key"),
            "too_large_per_minute": Refused(
                "Request too large for this model on tokens per minute (TPM): Limit 6000, Requested 9000, "
                "please reduce your message size and try again.",
                413,
                type="tokens",
                code="rate_limit_exceeded",
            ),
        },
    ),
    "deepseek": Dialect(
        "deepseek",
        TOO_LONG + "you requested {total} tokens ({input} in the messages, {cap} in the completion). "
        "Please reduce the length of the messages or completion.",
        base="",
        counts_cap=True,
        roles="system user assistant tool",
        ends_on_assistant="The last message must be a user message, or an assistant message with prefix mode on.",
        reasoning="reasoning_content",
        usage="last",
        keep_alive=b": keep-alive\n\n",
        no_model=Refused("Model Not Exist"),
        no_vision=Refused("Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`"),
        fails={
            "key": Refused("Authentication Fails, Your api key is invalid", 401, type="authentication_error"),
            "quota": Refused("Insufficient Balance", 402, type="unknown_error", code="invalid_request_error"),
            "signature": Refused("The `reasoning_content` in the thinking mode must be passed back to the API."),
        },
    ),
    "mistral": Dialect(
        "mistralai",
        "Prompt contains {input} tokens and 0 draft tokens, too large for model with {window} maximum context length",
        embedder=True,
        fields=COMMON + "random_seed prompt_cache_key safe_prompt prompt_mode prediction",
        message_fields="role content name tool_calls tool_call_id prefix",
        unknown_field="Extra inputs are not permitted: <>",
        roles="system user assistant tool",
        call_id="[A-Za-z0-9]{9}",
        bad_call_id="Tool call id was <> but must be a-z, A-Z, 0-9, with a length of 9.",
        ends_on_assistant="Expected last role User or Tool (or Assistant with prefix True) but got assistant",
        reasoning="content",
        usage="last",
        caches=False,
        whole_calls=True,
        call_index="zero",
        no_model=Refused("Invalid model: <>", type="invalid_model", code="1500"),
        no_tools=Refused("Function calling is not enabled for this model", code="3051"),
        no_vision=Refused("Image input is not enabled for this model", code="3051"),
        no_reasoning=Refused("reasoning_effort is not enabled for this model", code="3051"),
        fails={
            "key": Refused("Unauthorized", 401),
            "rate_limit": Refused("Rate limit exceeded", 429, type="rate_limited", code="1300"),
            "signature": Refused("Invalid signature in thinking chunk."),
        },
    ),
    "vllm": Dialect(
        "vllm",
        TOO_LONG + "your request has {input} input tokens. Please reduce the length of the input messages.",
        reasoning="reasoning",
        caches=False,
        after_calls="stop",
        no_model=Refused("The model `<>` does not exist.", 404, type="NotFoundError"),
        no_tools=Refused('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        no_vision=Refused("This is not a multimodal model"),
        fails={"key": Refused("Unauthorized", 401)},
    ),
    "lmstudio": Dialect(
        "organization_owner",
        "Trying to keep the first {input} tokens when context the overflows. However, the model is loaded with "
        "context length of only {window} tokens, which is not enough.",
        embedder=True,
        reasoning="reasoning_content",
        caches=False,
        no_model=Refused('Invalid model identifier "<>".', code="model_not_found"),
        no_vision=Refused("Model does not support images. Please use a model that does."),
        fails={"key": Refused("An LM Studio API token is required.", 401, code="invalid_api_key")},
    ),
    "llama-server": Dialect(
        "llamacpp",
        "request ({input} tokens) exceeds the available context size ({window} tokens), try increasing it",
        open_list=True,
        reasoning="reasoning_content",
        no_model=Refused("model '<>' not found"),
        no_tools=Refused("tools param requires --jinja flag", 500, type="server_error"),
        no_vision=Refused("image input is not supported - you may need to provide the mmproj", 500),
        fails={
            "key": Refused("Invalid API Key", 401, type="authentication_error"),
            "overloaded": Refused("Loading model", 503, type="unavailable_error"),
        },
    ),
}
