"""Takes docs/screenshot.png, the README's picture: the first screen of a Llama."""

import shutil
import tempfile
from pathlib import Path

import torch
from playwright.sync_api import sync_playwright
from transformers import LlamaConfig, LlamaForCausalLM

import opscope

TARGET = Path(__file__).resolve().parent.parent / "docs" / "screenshot.png"


def save_page(path: Path) -> None:
    with torch.device("meta"):
        llama = LlamaForCausalLM(LlamaConfig(use_cache=False))
    tokens = torch.zeros(1, 128, dtype=torch.long)
    view = opscope.show(llama, tokens, theme="light")
    view.save(path)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        saved = Path(folder) / "llama.html"
        save_page(saved)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 760}, device_scale_factor=1.5)
        page.goto(saved.as_uri())
        page.wait_for_selector(".opscope[data-state=ready]")
        page.mouse.move(0, 0)
        page.wait_for_timeout(500)
        page.screenshot(path=TARGET)


if __name__ == "__main__":
    main()
