#include "tools.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace sim::machine {
namespace {

namespace fs = std::filesystem;

// The Makefile defines SIM_CACHE and the path of each tool.
fs::path cache_entry(std::string_view question, int arch, const char* extension) {
  std::ostringstream name;
  name << std::hex << std::hash<std::string_view>()(question) << '-' << question.size() << std::dec << ".sm_" << arch;
  return fs::path(SIM_CACHE) / (name.str() + extension);
}

// A private folder in which one tool runs. Results leave it by a rename, so no process sees half of one.
class Workshop {
 public:
  Workshop() {
    std::error_code ignored;
    fs::create_directories(SIM_CACHE, ignored);
    std::string name = SIM_CACHE "/work-XXXXXX";
    if (!mkdtemp(name.data())) throw Unsupported{"cannot write to " SIM_CACHE};
    folder_ = name;
  }

  ~Workshop() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void write(const char* name, std::string_view bytes) const {
    std::ofstream file(folder_ / name, std::ios::binary);
    if (!file.write(bytes.data(), bytes.size()).flush()) throw Unsupported{"cannot write to " SIM_CACHE};
  }

  // Gives what the tool printed.
  std::string run(std::vector<std::string> command) const {
    std::vector<char*> arguments;
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    char* no_environment[] = {nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder_.c_str());
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "printed", O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child;
    int failure = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), no_environment);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) throw Unsupported{"cannot start " + command[0] + ": " + strerror(failure)};
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    std::string printed = read_file(folder_ / "printed");
    if (status != 0) throw Unsupported{command[0] + " failed: " + printed};
    return printed;
  }

  fs::path find(const char* extension) const {
    for (const auto& file : fs::directory_iterator(folder_)) {
      if (file.path().extension() == extension) return file.path();
    }
    throw Unsupported{std::string("the tool wrote no ") + extension + " file"};
  }

  void publish(std::string_view bytes, const fs::path& entry) const {
    write("draft", bytes);
    fs::rename(folder_ / "draft", entry);
  }

 private:
  fs::path folder_;
};

// Runs a tool that reads the file "input" and writes one with the extension, unless the cache has the answer.
std::string derive(std::string_view input, int arch, const char* extension, std::vector<std::string> command) {
  fs::path entry = cache_entry(input, arch, extension);
  if (!fs::exists(entry)) {
    Workshop workshop;
    workshop.write("input", input);
    workshop.run(std::move(command));
    fs::rename(workshop.find(extension), entry);
  }
  return read_file(entry);
}

std::string assemble(std::string_view ptx, int arch) {
  if (ptx.find(".target") == ptx.npos) throw Unsupported{"neither a cubin, a fat binary nor PTX"};
  return derive(ptx, arch, ".cubin", {SIM_PTXAS, "-arch=sm_" + std::to_string(arch), "-o", "out.cubin", "input"});
}

// A cubin also runs on later minor versions of its major version.
bool runs_on(int built_for, int arch) { return built_for / 10 == arch / 10 && built_for <= arch; }

struct FatHeader {
  static constexpr u32 expected_magic = 0xba55ed50;
  u32 magic;
  u16 version, header_bytes;
  u64 member_bytes;
};

struct FatMember {
  enum Kind : u16 { ptx = 1, cubin = 2 } kind;
  u16 version;
  u32 header_bytes;
  u64 payload_bytes;
  u32 unused[3];
  i32 arch;
};

// What nvcc registers with the runtime.
struct FatWrapper {
  static constexpr u32 expected_magic = 0x466243b1;
  u32 magic, version;
  const void* fat_binary;
};

// Gives the member of a kind that suits a device best, as a fat binary of its own, or nothing.
std::string pick_member(const char* image, FatMember::Kind kind, int arch) {
  auto header = read_at<FatHeader>({image, sizeof(FatHeader)}, 0);
  std::string_view members(image + header.header_bytes, header.member_bytes), best;
  int best_arch = 0;
  while (!members.empty()) {
    auto member = read_at<FatMember>(members, 0);
    std::string_view bytes = members.substr(0, member.header_bytes + member.payload_bytes);
    if (bytes.empty()) throw Unsupported{"the fat binary has an empty member"};
    bool suits = kind == FatMember::ptx ? member.arch <= arch : runs_on(member.arch, arch);
    if (member.kind == kind && suits && member.arch > best_arch) best = bytes, best_arch = member.arch;
    members.remove_prefix(bytes.size());
  }
  if (best.empty()) return "";
  header = {header.magic, header.version, sizeof header, best.size()};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(best);
}

// Members may be compressed, which cuobjdump undoes.
std::string unpack(const char* image, int arch) {
  std::string member = pick_member(image, FatMember::cubin, arch);
  if (!member.empty()) return derive(member, arch, ".cubin", {SIM_CUOBJDUMP, "-xelf", "all", "input"});
  member = pick_member(image, FatMember::ptx, arch);
  if (member.empty()) return "";
  return assemble(derive(member, arch, ".ptx", {SIM_CUOBJDUMP, "-xptx", "all", "input"}), arch);
}

// Takes the next instructions from nvdisasm's lines, which look like "  /*0a30*/   @P0 EXIT ;".
std::string take_instructions(std::istream& printed, size_t count) {
  std::string listing;
  for (std::string line; count > 0;) {
    if (!std::getline(printed, line)) throw Unsupported{"nvdisasm printed too few instructions"};
    size_t open = line.find("/*"), close = line.find("*/"), end = line.rfind(';');
    if (open == line.npos || close == line.npos || end == line.npos) continue;
    size_t text = line.find_first_not_of(' ', close + 2);
    listing += line.substr(open + 2, close - open - 2) + ' ' + line.substr(text, end - text) + '\n';
    --count;
  }
  return listing;
}

}  // namespace

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Unsupported{"cannot read " + path};
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::string cubin_for(const void* image, int arch) {
  auto bytes = static_cast<const char*>(image);
  u32 magic = 0;
  memcpy(&magic, bytes, strnlen(bytes, sizeof magic));
  if (magic == FatWrapper::expected_magic) return cubin_for(static_cast<const FatWrapper*>(image)->fat_binary, arch);
  if (magic == FatHeader::expected_magic) return unpack(bytes, arch);
  if (memcmp(&magic, ELFMAG, SELFMAG)) return assemble(bytes, arch);
  std::string cubin(bytes, Cubin::size_at(image));
  return runs_on(Cubin::arch_of(cubin), arch) ? cubin : "";
}

std::string disassemble(const Cubin& cubin, const KernelInfo& kernel, bool with_the_rest) {
  fs::path entry = cache_entry(kernel.code, cubin.arch, ".sass");
  if (fs::exists(entry)) return read_file(entry);
  std::vector<std::string_view> batch = {kernel.code};
  for (const auto& [name, other] : cubin.kernels) {
    if (with_the_rest && &other != &kernel && !fs::exists(cache_entry(other.code, cubin.arch, ".sass"))) {
      batch.push_back(other.code);
    }
  }
  std::string joined;
  for (std::string_view code : batch) joined += code;
  Workshop workshop;
  workshop.write("input", joined);
  std::string arch = "SM" + std::to_string(cubin.arch);
  std::istringstream printed(workshop.run({SIM_NVDISASM, "--binary", arch, "--no-dataflow", "input"}));
  for (std::string_view code : batch) {
    workshop.publish(take_instructions(printed, code.size() / instruction_bytes),
                     cache_entry(code, cubin.arch, ".sass"));
  }
  return read_file(entry);
}

}  // namespace sim::machine
