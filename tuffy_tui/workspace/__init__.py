"""What a folder and the home folder tell an agent: `AGENTS.md` and `.agents/`."""
