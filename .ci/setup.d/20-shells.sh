# The shells whose completion is tested.
apt_install bash-completion zsh fish
