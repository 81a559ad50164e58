#include "core/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include "core/errors.hpp"

namespace clinfer {

child_process::child_process(std::vector<std::string> command, errors messages) {
  const auto check = [&](int code) {
    require(code == 0, "cannot start the worker {}: {}", command.front(),
            std::generic_category().message(code));
  };
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno);
  link_.emplace(descriptor(ends[0]));
  const descriptor childs_end(ends[1]);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, childs_end.get(), channel_descriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  if (messages == errors::hidden) posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int code = posix_spawnp(&id_, arguments.front(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  check(code);
}

std::string child_process::stop() {
  if (id_ == 0) return {};
  const pid_t id = std::exchange(id_, 0);
  // If the application has reaped it, the number may be another process's by now.
  siginfo_t state{};
  if (waitid(P_PID, static_cast<id_t>(id), &state, WEXITED | WNOHANG | WNOWAIT) != 0) return "an unknown end";
  kill(-id, SIGKILL);
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

const channel& link_to_parent() {
  struct stat status{};
  require(fstat(channel_descriptor, &status) == 0 && S_ISSOCK(status.st_mode),
          "only clinfer starts a worker");

  static const channel* const link = new channel(descriptor(channel_descriptor));
  std::thread([] {
    link->wait_for_hang_up();
    std::_Exit(EXIT_SUCCESS);
  }).detach();
  return *link;
}

}  // namespace clinfer
