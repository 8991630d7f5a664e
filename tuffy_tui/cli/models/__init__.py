"""`tuffy models …`."""

from tuffy_tui.cli.subcommand import Subcommands


def declare(commands: Subcommands) -> None:
    models = commands.group("models", "list, pull, import, remove, check, tune or stop models")
    models.add("list", "list the models at hand", "models.commands:list_models", prints_json=True)
    add = models.add("pull", "download a model, or resume a download", "models.commands:pull")
    add("name", nargs="?", metavar="M", help="an id from `models list`, or OWNER/NAME[:QUANT]; default: the best fit")
    add("--vision", action="store_true", help="get its vision projector too")
    add("--anyway", action="store_true", help="download it even if it seems too big for the free memory")
    add = models.add("import", "add a GGUF file, or convert a Llama or SmolLM3 model", "models.commands:import_model")
    add("source", metavar="SOURCE", help="a GGUF file, a folder of safetensors, or a hub OWNER/NAME")
    add(
        "--quant",
        type=str.upper,
        choices=("Q4_0", "Q4_K_M", "Q8_0", "F16"),
        help="default: Q8_0 under a billion parameters, else Q4_0",
    )
    add = models.add("remove", "delete a model that Tuffy downloaded, converted or linked", "models.commands:remove")
    add("name", metavar="NAME", help="its whole name, or that of an unfinished download")
    add = models.add("check", "try a model's chat, tool calls and reasoning", "models.check:check", prints_json=True)
    add("name", nargs="?", metavar="M", help="a model; without one, the usual model")
    add = models.add("tune", "find a local model's fastest settings here", "models.tune:tune", prints_json=True)
    add("name", nargs="?", metavar="M", help="a local model; without one, the usual model")
    add("--forget", action="store_true", help="go back to the defaults")
    models.add("ps", "show the loaded models, and who uses or waits for them", "models.engine:ps", prints_json=True)
    models.add("stop", "unload all local models, and stop the engine", "models.engine:stop")
