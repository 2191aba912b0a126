#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/flat_table.h"

namespace holler::core {

struct Route;

// Finds the wildcard patterns that match a topic. It follows all candidates at once, word by word,
// and visits no node twice for a word, so no pattern makes it exponential.
class WildcardTrie {
 public:
  void insert(std::string_view pattern, const Route* route);
  void erase(std::string_view pattern);
  void match(std::string_view topic, std::vector<const Route*>& found);

  bool empty() const { return nodes_.size() == 0; }
  std::size_t memory_used() const;

 private:
  struct Node {
    Node* parent = nullptr;
    std::string word;
    Node* one_word_child = nullptr;   // For *.
    Node* any_words_child = nullptr;  // For #.
    const Route* route = nullptr;
    std::size_t literal_children = 0;
    std::uint64_t last_step = 0;
  };

  static std::size_t table_hash(const Node* parent, std::size_t word_hash);
  Node* child(const Node* parent, std::string_view word, std::size_t word_hash) const;
  static void set_linked(Node& node, bool linked);
  void add_reached(Node* node);

  Node root_;
  FlatTable<Node> nodes_;  // By parent and word.
  std::size_t word_bytes_ = 0;
  std::uint64_t step_ = 0;
  std::vector<Node*> reached_;
  std::vector<Node*> previously_reached_;
};

}  // namespace holler::core
