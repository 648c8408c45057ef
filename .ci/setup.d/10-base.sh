# The key tests read keys made by openssl and ssh-keygen; jq reports on the tests.
apt_install openssl openssh-client jq
