# The key tests read keys made by openssl and ssh-keygen; the manual uses curl.
apt_install openssl openssh-client curl
# The benchmarks count syncs, and the fault suite fails calls and limits memory.
apt_install strace util-linux
