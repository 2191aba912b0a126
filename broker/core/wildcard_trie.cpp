#include "broker/core/wildcard_trie.h"

#include "broker/core/shrink.h"
#include "broker/core/text.h"

namespace holler::core {

void WildcardTrie::insert(std::string_view pattern, const Route* route) {
  const Node* node = &root_;
  while (!pattern.empty()) {
    const auto [child, added] = nodes_.insert({node, std::string(take_until(pattern, '.'))});
    node = &*child;
    if (added) {
      link(*node, true);
      word_bytes_ += node->word.size();
    }
  }
  node->route = route;
}

void WildcardTrie::erase(std::string_view pattern) {
  const Node* node = &root_;
  while (!pattern.empty()) node = &*nodes_.find(Edge{node, take_until(pattern, '.')});
  node->route = nullptr;
  while (node != &root_ && node->route == nullptr && node->star == nullptr &&
         node->hash == nullptr && node->literal_children == 0) {
    const Node* parent = node->parent;
    link(*node, false);
    word_bytes_ -= node->word.size();
    nodes_.erase(nodes_.find(*node));
    node = parent;
  }
  shrink_if_sparse(nodes_);
}

void WildcardTrie::link(const Node& node, bool linked) {
  if (node.word == "*") {
    node.parent->star = linked ? &node : nullptr;
  } else if (node.word == "#") {
    node.parent->hash = linked ? &node : nullptr;
  } else if (linked) {
    ++node.parent->literal_children;
  } else {
    --node.parent->literal_children;
  }
}

// A # may match no word, so reaching a node reaches the chain of # below it too.
void WildcardTrie::reach(const Node* node) {
  for (; node != nullptr && node->last_step != step_; node = node->hash) {
    node->last_step = step_;
    reached_.push_back(node);
  }
}

void WildcardTrie::match(std::string_view topic, std::vector<const Route*>& found) {
  reached_.clear();
  ++step_;
  reach(&root_);
  while (!topic.empty() && !reached_.empty()) {
    const std::string_view word = take_until(topic, '.');
    previous_.swap(reached_);
    reached_.clear();
    ++step_;
    for (const Node* node : previous_) {
      if (node->parent != nullptr && node->parent->hash == node) reach(node);
      reach(node->star);
      if (node->literal_children == 0) continue;
      if (const auto child = nodes_.find(Edge{node, word}); child != nodes_.end()) reach(&*child);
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
