#include "syntax.h"

#include <algorithm>

namespace sim::machine {
namespace {

using Kind = Operand::Kind;

bool take(std::string_view& text, std::string_view prefix) {
  if (text.substr(0, prefix.size()) != prefix) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Splits at any of the separators, and drops empty parts.
std::vector<std::string> split(std::string_view text, const char* separators) {
  std::vector<std::string> parts;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    at += parts.emplace_back(text.substr(at, text.find_first_of(separators, at) - at)).size();
  }
  return parts;
}

bool is_number(std::string_view text) { return !text.empty() && std::all_of(text.begin(), text.end(), isdigit); }

i64 hexadecimal(std::string_view text) {
  bool negative = take(text, "-");
  u64 magnitude = std::stoull(std::string(text), nullptr, 16);
  return negative ? -magnitude : magnitude;
}

// Reads R5, URZ, P0, UPT, B1 and their like.
bool read_numbered(std::string_view text, Operand& operand) {
  operand.uniform = take(text, "U");
  auto number = [&] { return std::stoi(std::string(text)); };
  if (take(text, "R") && (text == "Z" || is_number(text))) {
    operand.kind = Kind::reg;
    operand.index =
        text == "Z" ? zero_register : number() + (operand.uniform ? first_uniform_register : first_register);
  } else if (take(text, "P") && (text == "T" || is_number(text))) {
    operand.kind = Kind::predicate;
    operand.index = text == "T" ? true_predicate : number() + (operand.uniform ? first_uniform_predicate : 0);
  } else if (take(text, "B") && is_number(text)) {
    operand.kind = Kind::barrier;
    operand.index = number();
  }
  return operand.kind != Kind::name;
}

Operand read_operand(std::string text);

// Reads what is in the last brackets: a sum of a register, a uniform register and an offset, each optional.
void read_brackets(std::string_view text, Operand& operand) {
  size_t open = text.rfind('[');
  for (const std::string& word : split(text.substr(open + 1, text.rfind(']') - open - 1), "+")) {
    Operand term = read_operand(word);
    if (term.kind == Kind::integer) {
      operand.value = term.value;
    } else if (term.kind != Kind::reg) {
      throw Unsupported{"an unknown kind of address"};
    } else if (term.uniform) {
      operand.uniform_index = term.index;
    } else {
      operand.index = term.index;
      operand.suffix = term.suffix;
    }
  }
}

Operand read_operand(std::string text) {
  Operand operand;
  if (size_t hint = text.find(".reuse"); hint != text.npos) text.erase(hint, strlen(".reuse"));
  operand.absolute = text.find('|') != text.npos;
  text.erase(std::remove(text.begin(), text.end(), '|'), text.end());
  operand.text = text;
  std::string_view rest = text;
  bool minus = take(rest, "-");
  if (take(rest, "0x")) {
    operand.kind = Kind::integer;
    operand.value = hexadecimal(text);
    return operand;
  }
  if (take(rest, "+") || isdigit(rest[0]) || rest == "INF" || rest == "QNAN" || rest == "SNAN") {
    operand.kind = Kind::real;
    return operand;
  }
  operand.negated = minus;
  operand.inverted = take(rest, "~") || take(rest, "!");
  if (take(rest, "c[")) {
    operand.kind = Kind::constant;
    operand.bank = hexadecimal(rest);
    read_brackets(rest, operand);
    rest.remove_prefix(rest.rfind(']') + 1);
    if (take(rest, ".")) operand.suffix = rest;
  } else if (rest[0] == '[' || rest.substr(0, 5) == "desc[") {  // a descriptor only steers the caches
    operand.kind = Kind::address;
    read_brackets(rest, operand);
  } else if (size_t dot = rest.find('.'); read_numbered(rest.substr(0, dot), operand) && dot != rest.npos) {
    operand.suffix = rest.substr(dot + 1);
  }
  return operand;
}

}  // namespace

Syntax::Syntax(std::string_view text) {
  std::string line(text);
  for (size_t gap; (gap = line.find("] [")) != line.npos;) line.erase(gap + 1, 1);  // as in "c[0x0] [0x160].H0_H0"
  std::vector<std::string> words = split(line, " ,");
  auto word = words.begin();
  guard = read_operand((*word)[0] == '@' ? word++->substr(1) : "PT");
  modifiers = split(*word++, ".");
  mnemonic = modifiers.front();
  modifiers.erase(modifiers.begin());
  std::transform(word, words.end(), std::back_inserter(operands), read_operand);
}

}  // namespace sim::machine
