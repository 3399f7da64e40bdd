"""An agent's `prompt_file` sets its `prompt`, so whichever of the two comes later wins."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from morpheus_cdk.settings.layers import MAX_FILE_KB, Layer
from morpheus_cdk.settings.refusals import refusal


def with_prompts_read(layer: Layer, project: Path) -> Layer:
    agents = {
        name: _with_prompt(agent, f"agents.{name}", layer.source, project)
        for name, agent in layer.values.get("agents", {}).items()
    }
    return replace(layer, values=layer.values | {"agents": agents}) if agents else layer


def _with_prompt(agent: dict[str, Any], key: str, source: str, project: Path) -> dict[str, Any]:
    if not (file := agent.get("prompt_file")):
        return agent | {"prompt_file": ""} if "prompt" in agent else agent
    if "prompt" in agent:
        raise refusal(source, f"{key}: give prompt or prompt_file, not both.")
    try:
        with (project / str(file)).open(encoding="utf-8-sig") as text:
            if prompt := text.read(MAX_FILE_KB * 1024).strip():
                return agent | {"prompt": prompt}
        problem = "is empty. Write the prompt in it"
    except UnicodeDecodeError:
        problem = "is not UTF-8 text. Save it as UTF-8"
    except OSError as error:
        problem = f"cannot be read ({error.strerror}). Give its path from the folder of app.py"
    raise refusal(source, f"{key}.prompt_file: {file} {problem}.")
