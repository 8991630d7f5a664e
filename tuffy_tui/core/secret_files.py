"""Which files hold secrets, judged by their paths alone."""

from pathlib import Path

_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"})
_NAMES = frozenset(
    {".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials", ".dockercfg"}
    | {".vault-token", ".s3cfg", ".boto", ".terraformrc", ".dev.vars", "kubeconfig", "rclone.conf", "keys.json"}
    | {"credentials", ".credentials.json", "credentials.json", "credentials.toml", "credentials.tfrc.json"}
    | {".secrets", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"}
)
_ENDINGS = (".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".tfstate", ".tfstate.backup")
_PLACES = (
    *("/.config/gcloud/", "/.config/gh/hosts.yml/", "/.docker/config.json/", "/.codex/auth.json/"),
    *("/huggingface/token/", "/huggingface/stored_tokens/", "/.local/share/keyrings/", "/library/keychains/"),
    *("/etc/shadow/", "/run/secrets/"),
)
_EXAMPLES = frozenset({"example", "sample", "template", "dist"})


def is_secret(path: Path) -> bool:
    """Whether a path looks like a file of secrets. Case is ignored, as some file systems ignore it."""
    whole = path.as_posix().lower()
    parts = whole.split("/")
    name = parts[-1]
    if not _FOLDERS.isdisjoint(parts) or any(place in f"{whole}/" for place in _PLACES):
        return True
    if name.startswith((".env.", ".env-", ".env_", ".envrc")) or name.endswith((".env", ".env~")):
        return _EXAMPLES.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))
    return (
        name in _NAMES
        or name.endswith(_ENDINGS)
        or (name.startswith(("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")) and not name.endswith(".pub"))
        or (name.startswith(("client_secret", "service-account", "service_account")) and name.endswith(".json"))
        or (name == "environ" and whole.startswith("/proc/"))
    )
