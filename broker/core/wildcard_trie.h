#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace holler::core {

struct Route;

// Finds the wildcard patterns that match a topic. It follows all candidates at once, word by word,
// and visits no node twice for a word, so no pattern makes it exponential.
class WildcardTrie {
 public:
  void insert(std::string_view pattern, const Route* route);
  void erase(std::string_view pattern);
  void match(std::string_view topic, std::vector<const Route*>& found);

  bool empty() const { return nodes_.empty(); }
  std::size_t memory_used() const;

 private:
  // Only `parent` and `word` identify a node, so the rest may change inside the set.
  struct Node {
    const Node* parent = nullptr;
    std::string word;
    mutable const Node* star = nullptr;
    mutable const Node* hash = nullptr;
    mutable const Route* route = nullptr;
    mutable std::size_t literal_children = 0;
    mutable std::uint64_t last_step = 0;
  };
  struct Edge {
    const Node* parent;
    std::string_view word;
  };
  struct EdgeHash {
    using is_transparent = void;
    std::size_t operator()(const auto& edge) const {
      return std::hash<std::string_view>{}(edge.word) ^ std::hash<const Node*>{}(edge.parent);
    }
  };
  struct EdgeEqual {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const {
      return a.parent == b.parent && a.word == b.word;
    }
  };

  static void link(const Node& node, bool linked);
  void reach(const Node* node);

  Node root_;
  std::unordered_set<Node, EdgeHash, EdgeEqual> nodes_;
  std::size_t word_bytes_ = 0;
  std::uint64_t step_ = 0;
  std::vector<const Node*> reached_;
  std::vector<const Node*> previous_;
};

}  // namespace holler::core
