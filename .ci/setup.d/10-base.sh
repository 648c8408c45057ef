# The key tests read keys made by openssl and ssh-keygen; jq reports on the tests; the manual uses curl.
apt_install openssl openssh-client jq curl
# The benchmarks count syncs, and the fault suite fails calls and limits memory.
apt_install strace util-linux
