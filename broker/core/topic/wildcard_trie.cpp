#include "broker/core/topic/wildcard_trie.h"

#include "broker/core/text/text.h"

namespace holler::core {
namespace {

constexpr std::hash<std::string_view> kHashWord;

}  // namespace

// The product spreads addresses that differ only by a node's size.
std::size_t WildcardTrie::table_hash(const Node* parent, std::size_t word_hash) {
  return word_hash ^ (reinterpret_cast<std::uintptr_t>(parent) * 0x9E3779B97F4A7C15U >> 32U);
}

WildcardTrie::Node* WildcardTrie::child(const Node* parent, std::string_view word,
                                        std::size_t word_hash) const {
  return nodes_.find(table_hash(parent, word_hash),
                     [&](const Node& node) { return node.parent == parent && node.word == word; });
}

void WildcardTrie::insert(std::string_view pattern, const Route* route) {
  Node* node = &root_;
  while (!pattern.empty()) {
    const std::string_view word = take_until(pattern, '.');
    Node* next = child(node, word, kHashWord(word));
    if (next == nullptr) {
      next = &nodes_.insert(table_hash(node, kHashWord(word)), {node, std::string(word)});
      set_linked(*next, true);
      word_bytes_ += word.size();
    }
    node = next;
  }
  node->route = route;
}

void WildcardTrie::erase(std::string_view pattern) {
  Node* node = &root_;
  while (!pattern.empty()) {
    const std::string_view word = take_until(pattern, '.');
    node = child(node, word, kHashWord(word));
  }
  node->route = nullptr;
  while (node != &root_ && node->route == nullptr && node->one_word_child == nullptr &&
         node->any_words_child == nullptr && node->literal_children == 0) {
    Node* parent = node->parent;
    set_linked(*node, false);
    word_bytes_ -= node->word.size();
    nodes_.erase(table_hash(parent, kHashWord(node->word)), *node);
    node = parent;
  }
}

void WildcardTrie::set_linked(Node& node, bool linked) {
  if (node.word == "*") {
    node.parent->one_word_child = linked ? &node : nullptr;
  } else if (node.word == "#") {
    node.parent->any_words_child = linked ? &node : nullptr;
  } else if (linked) {
    ++node.parent->literal_children;
  } else {
    --node.parent->literal_children;
  }
}

// A # may match no word, so reaching a node reaches the chain of # below it too.
void WildcardTrie::add_reached(Node* node) {
  for (; node != nullptr && node->last_step != step_; node = node->any_words_child) {
    node->last_step = step_;
    reached_.push_back(node);
  }
}

void WildcardTrie::match(std::string_view topic, std::vector<const Route*>& found) {
  reached_.clear();
  ++step_;
  add_reached(&root_);
  while (!topic.empty() && !reached_.empty()) {
    const std::string_view word = take_until(topic, '.');
    const std::size_t word_hash = kHashWord(word);
    previously_reached_.swap(reached_);
    reached_.clear();
    ++step_;
    for (Node* node : previously_reached_) {
      if (node->parent != nullptr && node->parent->any_words_child == node) add_reached(node);
      add_reached(node->one_word_child);
      if (node->literal_children > 0) add_reached(child(node, word, word_hash));
    }
  }
  for (const Node* node : reached_) {
    if (node->route != nullptr) found.push_back(node->route);
  }
}

std::size_t WildcardTrie::memory_used() const {
  constexpr std::size_t kTableOverhead = 40;
  return nodes_.size() * (sizeof(Node) + kTableOverhead) + word_bytes_;
}

}  // namespace holler::core
