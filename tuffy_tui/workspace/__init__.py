"""The instructions and configuration in a project and in the home folder: `AGENTS.md` and `.agents/`."""
