debian chromium zsh fish
