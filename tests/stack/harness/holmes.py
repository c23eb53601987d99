"""The real HolmesGPT engine, with real tools and the scripted model."""

import sys
from pathlib import Path
from typing import Any

import yaml

from harness.process import Service, free_port, status_of

# The names that Holmes lists, each with the name that the scripted model is then called by.
MODELS = {"scripted": "gpt-4.1", "scripted-mini": "gpt-4.1-mini", "scripted-tiny": "gpt-4.1-nano"}

KUBERNETES_TOOLSETS = ("kubernetes/core", "kubernetes/logs", "bash")
OUTSIDE_TOOLSETS = ("internet", "robusta", "connectivity_check")

OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_COST_MAP_REFRESH_INTERVAL_SECONDS": "999999999",
    "ROBUSTA_AI": "false",
    "ENABLE_TELEMETRY": "false",
}


class Holmes(Service):
    """Reads the cluster with `kubeconfig`, or only through the MCP server at `mcp_url`."""

    def __init__(
        self, folder: Path, model_url: str, kubeconfig: Path, mcp_url: str | None = None
    ) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        server = Path(__file__).with_name("holmes_server.py")
        super().__init__(
            folder,
            # Without -P, this file would be imported in place of the `holmes` package.
            [sys.executable, "-P", server, "config.yaml", str(port)],
            ready=lambda: status_of(f"{self.url}/readyz") == 200,
            env={
                **OFFLINE,
                "KUBECONFIG": str(kubeconfig),
                "MODEL_LIST_FILE_LOCATION": str(folder / "models.yaml"),
                "HOLMES_CONFIGPATH_DIR": str(folder),
                "HOLMES_TOOL_RESULT_STORAGE_PATH": str(folder / "tool-results"),
                "TOOL_MEMORY_LIMIT_MB": "4000",
            },
        )
        models = {
            name: {
                "model": f"openai/{called}",
                "api_base": f"{model_url}/v1",
                "api_key": "scripted",
                "input_cost_per_token": 2e-6,
                "output_cost_per_token": 8e-6,
            }
            for name, called in MODELS.items()
        }
        # Too small even for Holmes's own prompt.
        models["scripted-tiny"]["custom_args"] = {"max_context_size": 2000}
        (folder / "models.yaml").write_text(yaml.safe_dump(models))
        (folder / "config.yaml").write_text(yaml.safe_dump(config(mcp_url)))


def config(mcp_url: str | None) -> dict[str, Any]:
    toolsets = {name: {"enabled": mcp_url is None} for name in KUBERNETES_TOOLSETS}
    toolsets |= {name: {"enabled": False} for name in OUTSIDE_TOOLSETS}
    settings = {"model": "scripted", "max_steps": 8, "toolsets": toolsets}
    if mcp_url:
        token = "Bearer {{ request_context.headers['X-Kube-Token'] | default('none', true) }}"
        mcp = {"url": mcp_url, "mode": "streamable-http", "extra_headers": {"Authorization": token}}
        settings["mcp_servers"] = {"kubernetes-mcp": {"description": "Kubernetes", "config": mcp}}
    return settings
